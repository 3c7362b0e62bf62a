# With IGNORE_DRA_REQUESTS=false, the pod gets no node. It gets one if each port takes 3 lanes.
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
metadata: {name: counters}
spec:
  driver: nic.example.com
  pool: {name: nic, generation: 1, resourceSliceCount: 2}
  allNodes: true
  sharedCounters:
    - {name: left, counters: {lanes: {value: 4}}}
    - {name: right, counters: {lanes: {value: 4}}}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: ports}
spec:
  driver: nic.example.com
  pool: {name: nic, generation: 1, resourceSliceCount: 2}
  allNodes: true
  devices:
    - {name: p0, consumesCounters: [{counterSet: left, counters: {lanes: {value: 4}}}]}
    - {name: p1, consumesCounters: [{counterSet: right, counters: {lanes: {value: 4}}}]}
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
      - {name: both, exactly: {deviceClassName: nic, count: 2}}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  resourceClaims: [{name: nic, resourceClaimName: nic}]
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: 100m}}}
