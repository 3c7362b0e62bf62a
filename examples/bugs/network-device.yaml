# With IGNORE_DRA_REQUESTS=false, the pod runs, and its NodeClaim is never Initialized.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-2x-amd64-linux]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: nic}
spec:
  driver: nic.example.com
  pool: {name: nic, generation: 1, resourceSliceCount: 1}
  allNodes: true
  devices: [{name: first}]
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: nic}
spec:
  selectors:
    - cel: {expression: device.driver == "nic.example.com"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: nic}
spec:
  devices:
    requests:
      - {name: one, exactly: {deviceClassName: nic}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  resourceClaims: [{name: nic, resourceClaimName: nic}]
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: 100m}}}
