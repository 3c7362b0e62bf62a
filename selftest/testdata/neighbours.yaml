# Objects of the user's that Karpenter mentions in what it says about a spec's.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: secret-pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      taints: [{key: secret-taint, value: secret-value, effect: NoSchedule}]
      requirements: []
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: secret-agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers: [{name: agent, image: plumbline.invalid/app}]
