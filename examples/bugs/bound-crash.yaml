# Karpenter crashes.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: pool
  annotations: {ignore.plumbline.test/crashes-controller: This file is there to show the crash.}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: example.com/tier, operator: Lt, values: ["0"]}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: 100m}}}
