apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
omitManagedFields: true
rules:
  # Every API that Karpenter calls is noted, with whether it is deprecated. Endpoints, which are, show that this works.
  - level: Metadata
    users: [karpenter, "system:serviceaccount:karpenter:karpenter"]
    verbs: [get, list, watch]
  - level: Metadata
    users: [karpenter, "system:serviceaccount:karpenter:karpenter"]
    resources:
      - {group: coordination.k8s.io}
      - {group: events.k8s.io}
      - {group: "", resources: [events]}
  - level: Metadata
    verbs: [list]
    resources:
      - {group: "", resources: [endpoints]}
  - level: None
    verbs: [get, list, watch]
  # Heartbeats say nothing, and events are watched.
  - level: None
    resources:
      - {group: coordination.k8s.io}
      - {group: events.k8s.io}
      - {group: "", resources: [events]}
  # The response gives the name and version that a request wrote.
  - level: RequestResponse
    resources:
      - {group: karpenter.sh}
      - {group: karpenter.kwok.sh}
      - {group: karpenter.k8s.aws}
      - {group: policy}
      - {group: "", resources: [nodes, nodes/*, pods, pods/*, configmaps]}
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
