# What a provider's author passes to --node-class and --node-pool.
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: default}
spec:
  nodeRegistrationDelay: 1s
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: template}
spec:
  template:
    metadata:
      labels: {team: provider}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: default}
      requirements:
        - {key: kubernetes.io/arch, operator: In, values: [arm64]}
