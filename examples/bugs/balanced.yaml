# 80 s after applying this, add c-48x-amd64-linux to the NodePool's types and annotate every NodeClaim. Karpenter then logs a score of 0.19, not 0.75.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  disruption: {consolidationPolicy: Balanced, consolidateAfter: 0s}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      terminationGracePeriod: 1h
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-64x-amd64-linux]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: many}
spec:
  replicas: 9
  selector:
    matchLabels: {app: many}
  template:
    metadata:
      labels: {app: many}
      annotations: {karpenter.sh/do-not-disrupt: "true"}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: test-zone-a}
      containers:
        - {name: app, image: plumbline.invalid/app}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: one}
spec:
  selector:
    matchLabels: {app: one}
  template:
    metadata:
      labels: {app: one}
    spec:
      nodeSelector: {topology.kubernetes.io/zone: test-zone-b}
      containers:
        - {name: app, image: plumbline.invalid/app}
