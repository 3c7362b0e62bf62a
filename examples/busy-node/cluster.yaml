# From Karpenter 1.14, consolidation moves no pod to a node whose own pods have changed within consolidateAfter.
# Here a CronJob keeps the node of `database` busy, so the node that `cache` got during the import is never given back.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: workers
spec:
  limits: {cpu: 40}
  disruption: {consolidateAfter: 1h}
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-4x-amd64-linux]}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: database
spec:
  replicas: 1
  selector:
    matchLabels: {app: database}
  template:
    metadata:
      labels: {app: database}
    spec:
      containers: [{name: app, image: example.com/database, resources: {requests: {cpu: 2100m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: import
spec:
  replicas: 1
  selector:
    matchLabels: {app: import}
  template:
    metadata:
      labels: {app: import}
    spec:
      containers: [{name: app, image: example.com/import, resources: {requests: {cpu: 1500m}}}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 0
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers: [{name: app, image: example.com/cache, resources: {requests: {cpu: 500m}}}]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "*/20 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          affinity:
            podAffinity:
              requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: database}}}]
          containers: [{name: app, image: example.com/backup, resources: {requests: {cpu: 100m}}}]
