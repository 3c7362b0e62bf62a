# An export with a drifted node, a PDB that holds every drain, a pod with no owner, and a secret in three places.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: own}
spec:
  role: node
  userData: echo open-sesame
  amiSelectorTerms: [{alias: al2023@v20260105}]
  subnetSelectorTerms: [{tags: {tier: private}}]
  securityGroupSelectorTerms: [{name: nodes-*}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: own}
spec:
  limits: {cpu: 32}
  disruption: {consolidateAfter: Never, budgets: [{nodes: "0"}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: own}
      requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m7g]}]
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: own-old
  labels:
    karpenter.sh/nodepool: own
    karpenter.sh/capacity-type: spot
    node.kubernetes.io/instance-type: m7g.2xlarge
    topology.kubernetes.io/zone: eu-west-1b
spec:
  expireAfter: 720h
  terminationGracePeriod: 3h
  nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: own}
  requirements: []
status:
  conditions: [{type: Drifted, status: "True"}]
---
apiVersion: v1
kind: Secret
metadata: {name: token}
stringData: {key: open-sesame}
---
apiVersion: v1
kind: Pod
metadata: {name: lone, namespace: own}
spec:
  containers: [{name: app, image: plumbline.invalid/app, env: [{name: KEY, value: open-sesame}]}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: held, namespace: own}
spec:
  selector: {matchLabels: {app: held}}
  template:
    metadata: {labels: {app: held}}
    spec:
      containers: [{name: app, image: plumbline.invalid/app}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: held, namespace: own}
spec: {maxUnavailable: 0, selector: {matchLabels: {app: held}}}
