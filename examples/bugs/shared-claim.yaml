# With IGNORE_DRA_REQUESTS=false, a second node is launched once "first" runs, although "second" can run only beside it.
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata:
  name: default
  annotations: {plumbline.test/cloud: '{"draDriver": "whole"}'}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [g-4x-amd64-linux]}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec:
  selectors:
    - cel: {expression: device.driver == "gpu.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu}
spec:
  devices:
    requests:
      - {name: one, exactly: {deviceClassName: gpu}}
---
apiVersion: v1
kind: Pod
metadata: {name: first}
spec:
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: "3"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: second}
spec:
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: "2"}}}
