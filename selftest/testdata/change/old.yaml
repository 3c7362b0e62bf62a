# A pod that needs all the devices of a p5, and has its volume in the zone where that costs most.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: own}
spec:
  role: node
  userData: echo one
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
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: own-old
  labels: {karpenter.sh/nodepool: own, karpenter.sh/capacity-type: spot, node.kubernetes.io/instance-type: p5.48xlarge, topology.kubernetes.io/zone: eu-west-1c}
  uid: "1"
spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: own}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: own}
spec:
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}}]
  template:
    metadata: {labels: {app: db}}
    spec:
      terminationGracePeriodSeconds: 60
      containers: [{name: app, image: plumbline.invalid/app, resources: {limits: {nvidia.com/gpu: 8, vpc.amazonaws.com/efa: 32}}}]
