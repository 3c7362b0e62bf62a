# With MIN_VALUES_POLICY=BestEffort, both NodeClaims are annotated as relaxed, although that of "flexible" lists two types.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: node.kubernetes.io/instance-type, operator: In, values: [c-1x-amd64-linux, c-2x-amd64-linux, c-4x-amd64-linux], minValues: 2}
---
apiVersion: v1
kind: Pod
metadata: {name: flexible}
spec:
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: "1"}}}
---
apiVersion: v1
kind: Pod
metadata: {name: choosy}
spec:
  nodeSelector: {node.kubernetes.io/instance-type: c-1x-amd64-linux}
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: 500m}}}
