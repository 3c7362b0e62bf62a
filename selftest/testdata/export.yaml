# An export of Tuesday 29 December 2026 at noon, with a node for each thing that can hold one.
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: main}
spec:
  role: node
  amiSelectorTerms: [{alias: al2023@v20260105}]
  subnetSelectorTerms: [{tags: {tier: private}}]
  securityGroupSelectorTerms: [{name: nodes}]
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: apps}
spec:
  limits: {cpu: 100}
  disruption: {consolidateAfter: 1h, budgets: [{nodes: 100%}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large, m6i.xlarge]}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: office}
spec:
  limits: {cpu: 100}
  disruption: {consolidateAfter: 1m, budgets: [{nodes: 10%}, {nodes: "0", schedule: 0 9 * * mon-fri, duration: 8h}]}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}
      requirements:
        - {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]}
        - {key: node.kubernetes.io/instance-type, operator: In, values: [m6i.large, m6i.xlarge]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: unready
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1a}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-unready, lastPodEventTime: "2026-12-28T12:00:00Z"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f-aaaaa
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, uid: "1", controller: true}]
spec: {nodeName: ip-unready, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f-bbbbb
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, uid: "1", controller: true}]
spec: {nodeName: ip-managed, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "False"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: annotated
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1a}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-annotated, lastPodEventTime: "2026-12-28T12:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: report-x7k2p
  namespace: shop
  labels: {app: report}
  annotations: {karpenter.sh/do-not-disrupt: "true"}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: report, uid: "1", controller: true}]
spec: {nodeName: ip-annotated, restartPolicy: Never, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: busy
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1a}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-busy, lastPodEventTime: "2026-12-29T11:50:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: queue-5d8f-ccccc
  namespace: shop
  labels: {app: queue, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: queue-5d8f, uid: "1", controller: true}]
spec: {nodeName: ip-busy, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: full
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.large, topology.kubernetes.io/zone: eu-west-1c}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-full, lastPodEventTime: "2026-12-28T12:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: db-1
  namespace: shop
  labels: {app: db}
  ownerReferences: [{apiVersion: example.com/v1, kind: Database, name: db, uid: "1", controller: true}]
spec: {nodeName: ip-full, volumes: [{name: data, persistentVolumeClaim: {claimName: db-1}}], containers: [{name: app, image: app, resources: {requests: {cpu: 1500m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: stuck
  creationTimestamp: "2026-12-20T12:00:00Z"
  deletionTimestamp: "2026-12-27T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1b}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-stuck, lastPodEventTime: "2026-12-28T12:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger-5d8f-ddddd
  namespace: shop
  labels: {app: ledger, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ledger-5d8f, uid: "1", controller: true}]
spec: {nodeName: ip-stuck, containers: [{name: app, image: app, resources: {requests: {cpu: 100m}}}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ledger, namespace: shop}
spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: idle
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: apps, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1b}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-idle, lastPodEventTime: "2026-12-28T12:00:00Z"}
---
apiVersion: karpenter.sh/v1
kind: NodeClaim
metadata:
  name: daytime
  creationTimestamp: "2026-12-20T12:00:00Z"
  labels: {karpenter.sh/nodepool: office, karpenter.sh/capacity-type: on-demand, node.kubernetes.io/instance-type: m6i.xlarge, topology.kubernetes.io/zone: eu-west-1a}
spec: {expireAfter: 720h, requirements: [], nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: main}}
status: {nodeName: ip-daytime, lastPodEventTime: "2026-12-28T12:00:00Z"}
