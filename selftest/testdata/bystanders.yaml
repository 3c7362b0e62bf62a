# What a user has in their cluster. The names are those that specs like to use.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  disruption: {consolidateAfter: Never}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-8x-amd64-linux]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      containers:
        - name: app
          image: plumbline.invalid/app
          env: [{name: PASSWORD, value: bystanders-secret}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app-pdb}
spec:
  maxUnavailable: 0
  selector:
    matchLabels: {app: app}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {password: bystanders-secret}
---
# Only the specs' pools allow this architecture, so the pod would run on their nodes if it could.
apiVersion: v1
kind: Pod
metadata: {name: pending}
spec:
  nodeSelector: {kubernetes.io/arch: arm64}
  containers: [{name: app, image: plumbline.invalid/app}]
