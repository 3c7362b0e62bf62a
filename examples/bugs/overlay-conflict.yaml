# With FEATURE_GATES=NodeOverlay=true, all three turn valid. Without b, a is in conflict.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements: []
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: a}
spec:
  requirements: []
  capacity: {example.com/fuse: 1}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: b}
spec:
  requirements: []
  capacity: {example.com/tun: 1}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: c}
spec:
  requirements: []
  capacity: {example.com/fuse: 2}
