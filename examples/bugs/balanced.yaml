# Once all pods run, add c-48x-amd64-linux to the NodePool's types and annotate every NodeClaim. Karpenter then logs a score below the right 0.75.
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
      containers:
        - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: "7"}}}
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
      containers:
        - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: "2"}}}
