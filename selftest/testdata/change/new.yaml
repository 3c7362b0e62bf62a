# The class of old.yaml with other user data, which a rehearsal drops, and which must drift its node all the same.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: own}
spec:
  role: node
  userData: echo two
  amiSelectorTerms: [{alias: al2023@v20260105}]
  subnetSelectorTerms: [{tags: {tier: private}}]
  securityGroupSelectorTerms: [{name: nodes}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: own}
spec:
  limits: {cpu: 400}
  disruption: {consolidateAfter: Never, budgets: [{nodes: "1"}, {nodes: "0", schedule: 0 9 * * *, duration: 8h}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: own}
      startupTaints: [{key: example.com/cni, effect: NoSchedule}]
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [spot]}
        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [p5]}
