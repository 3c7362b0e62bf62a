# The pods of one Deployment are often planned unevenly, even all for one zone.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: first}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [test-zone-a, test-zone-b]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: first}
spec:
  replicas: 6
  selector:
    matchLabels: {app: first}
  template:
    metadata:
      labels: {app: first, group: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: first}
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {group: web}}}
      containers:
        - {name: app, image: plumbline.invalid/app}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: second}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [test-zone-a, test-zone-b]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: second}
spec:
  replicas: 6
  selector:
    matchLabels: {app: second}
  template:
    metadata:
      labels: {app: second, group: web}
    spec:
      nodeSelector: {karpenter.sh/nodepool: second}
      topologySpreadConstraints:
        - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {group: web}}}
      containers:
        - {name: app, image: plumbline.invalid/app}
