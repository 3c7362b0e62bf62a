# Only 10 is allowed, and nine times in ten the node is labelled with another tier.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: pool}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: example.com/tier, operator: Gt, values: ["0"]}
        - {key: example.com/tier, operator: Lt, values: ["11"]}
        - {key: example.com/tier, operator: NotIn, values: ["1", "2", "3", "4", "5", "6", "7", "8", "9"]}
---
apiVersion: v1
kind: Pod
metadata: {name: app}
spec:
  containers:
    - {name: app, image: plumbline.invalid/app, resources: {requests: {cpu: 100m}}}
