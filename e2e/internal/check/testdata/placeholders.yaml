apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: <<TEAM>>} # want unset-placeholder: TEAM is not set
spec:
  weight: ${N} # want unset-placeholder: placeholder value "1" is used
  limits: {cpu: ${N}}
  disruption:
    budgets: [{nodes: "0", duration: ${N}h, schedule: <<TEAM>>}]
  templat: {a: ${TEAM}} # want invalid-field: did you mean template?
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: ${TEAM}}
      requirements: # want invalid-field: must have a value defined
        - {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["${N}"]}
        - {key: kubernetes.io/os, operator: In, values: []}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: ${TEAM}}
spec:
  role: ${TEAM}
  amiSelectorTerms:
    - alias: bottlerocket@latest # want ami-latest-drifts: pin a version, as in bottlerocket@
  subnetSelectorTerms: [{id: ${TEAM}}]
  securityGroupSelectorTerms: [{tags: ${TEAM}}]
  detailedMonitoring: ${TEAM}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a}
spec:
  replicas: ${N}
  replica: ${N} # want invalid-field: did you mean replicas?
  template:
    metadata: {labels: {app: ${TEAM}}}
    spec: {hostNetwork: ${TEAM}, tolerations: [${TEAM}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: a}
spec: {minAvailable: 1, selector: {matchLabels: {app: ${TEAM}}}}
