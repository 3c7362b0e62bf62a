# A NodeClass for a cluster from `plumbline up --provider aws`.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata:
  name: conformance
spec:
  role: plumbline-node
  amiSelectorTerms: [{alias: al2023@latest}]
  subnetSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
  securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
