- &three
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: three}
  spec: {replicas: 3, selector: {matchLabels: {app: three}}, template: {metadata: {labels: {app: three, tier: back}}, spec: &pod {containers: [{name: a, image: a}]}}}
- {<<: *three, metadata: {name: one}, spec: {selector: {matchLabels: {app: one}}, template: {metadata: {labels: {app: one, tier: back}}, spec: *pod}}}
- {<<: *three, metadata: {name: none}, spec: {replicas: 0, selector: {matchLabels: {app: none}}, template: {metadata: {labels: {app: none}}, spec: *pod}}}
- {<<: *three, metadata: {name: scaled}, spec: {selector: {matchLabels: {app: scaled}}, template: {metadata: {labels: {app: scaled}}, spec: *pod}}}
- {<<: *three, kind: DaemonSet, metadata: {name: daemon}, spec: {selector: {matchLabels: {app: daemon}}, template: {metadata: {labels: {app: daemon}}, spec: *pod}}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: scaled}
  spec: {minReplicas: 4, maxReplicas: 9, scaleTargetRef: {kind: Deployment, name: scaled}}
# A dump's pod is not counted on top of its Deployment.
- apiVersion: v1
  kind: Pod
  metadata:
    name: one-5d-x
    labels: {app: one, pod-template-hash: 5d}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: one-5d, controller: true}]
  spec: *pod
- &pdb {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {generateName: a}, spec: {minAvailable: 2, selector: &of3 {matchLabels: {app: three}}}}
- {<<: *pdb, spec: {minAvailable: 66%, selector: *of3}}
- {<<: *pdb, spec: {minAvailable: 67%, selector: *of3}} # want pdb-never-allows: 3 of 3 replicas of Deployment three must stay, since a percentage is rounded up
- {<<: *pdb, spec: {maxUnavailable: 1%, selector: *of3}}
- {<<: *pdb, spec: {maxUnavailable: 0%, selector: *of3}} # want pdb-never-allows: maxUnavailable: 0% never
- {<<: *pdb, spec: {selector: *of3}} # want pdb-never-allows: neither
- {<<: *pdb, spec: {maxUnavailable: 0}}
- {<<: *pdb, metadata: {generateName: a, namespace: elsewhere}, spec: {minAvailable: 3, selector: *of3}}
- {<<: *pdb, metadata: {generateName: a, namespace: default}, spec: {minAvailable: 1, selector: {matchLabels: {app: one}}}} # want pdb-never-allows: 1 of 1
- {<<: *pdb, spec: {minAvailable: 3, selector: {matchLabels: {tier: back}}}}
- {<<: *pdb, spec: {minAvailable: 4, selector: {matchExpressions: [{key: tier, operator: Exists}]}}} # want pdb-never-allows: 4 of 4 replicas of Deployment three and 1 more
- {<<: *pdb, spec: {minAvailable: 1, selector: {matchLabels: {app: none}}}}
- {<<: *pdb, spec: {minAvailable: 3, selector: {matchLabels: {app: scaled}}}}
- {<<: *pdb, spec: {minAvailable: 4, selector: {matchLabels: {app: scaled}}}} # want pdb-never-allows: autoscaler is at its minimum
- {<<: *pdb, spec: {minAvailable: 1, selector: {matchLabels: {app: daemon}}}}
- {<<: *pdb, spec: {minAvailable: 100%, selector: {matchLabels: {app: absent}}}} # want pdb-never-allows: 100% never
