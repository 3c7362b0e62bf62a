- &pool
  apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: plain}
  spec: &limited
    limits: {cpu: 1000}
    template:
      spec: &node
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: plain}
        requirements: [{key: kubernetes.io/arch, operator: In, values: [amd64]}, {key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m]}]
        terminationGracePeriod: 1h
- &class
  apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata: {name: plain}
  spec: &ec2
    role: nodes
    amiSelectorTerms: [{alias: al2023@v20260101}]
    subnetSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
    securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
- &app
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: plain}
  spec:
    selector: &selector {matchLabels: &labels {app: a}}
    template:
      metadata: {labels: *labels}
      spec: &pod {containers: [{name: a, image: a}]}
- {<<: *pool, metadata: {name: small}, spec: {<<: *limited, template: {metadata: {labels: {size: small}}, spec: {<<: *node, requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [c7i.large, m7i.xlarge]}, {key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}}
- {<<: *pool, metadata: {name: gpu}, spec: {<<: *limited, template: {metadata: {labels: {size: gpu}}, spec: {<<: *node, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [g6]}, {key: karpenter.k8s.aws/instance-size, operator: In, values: [xlarge]}], taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}}}}
- {<<: *pool, metadata: {name: future}, spec: {<<: *limited, limits: {cpu: 4}, template: {spec: {<<: *node, requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m12g]}]}}}}
- {<<: *pool, metadata: {name: lost}, spec: {<<: *limited, template: {spec: {<<: *node, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: plian}, taints: [{key: lost, effect: NoSchedule}]}}}} # want node-class-missing: it has plain
- {<<: *app, metadata: {name: arm}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: plain, kubernetes.io/arch: arm64}}}}} # want fits-no-pool: NodePool plain has kubernetes.io/arch In [amd64], and the pod needs kubernetes.io/arch In [arm64]
- {<<: *app, metadata: {name: renamed}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: old}}}}} # want fits-no-pool: none in the input has karpenter.sh/nodepool In [old]
- {<<: *app, metadata: {name: unlabelled}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: plain, team: a}}}}} # want fits-no-pool: does not set the label team
- {<<: *app, metadata: {name: on-demand}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: small, karpenter.sh/capacity-type: on-demand}}}}} # want fits-no-pool: capacity-type In [spot]
- {<<: *app, metadata: {name: intolerant}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: gpu}}}}} # want fits-no-pool: has the taint nvidia.com/gpu:NoSchedule
- {<<: *app, metadata: {name: one-gpu}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: gpu}, containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}}}
- {<<: *app, metadata: {name: two-gpus}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: gpu}, containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 2}}}]}}}} # want fits-no-pool: room for 2 of nvidia.com/gpu
- {<<: *app, metadata: {name: no-gpu}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: plain}, containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}}} # want fits-no-pool: room for 1 of nvidia.com/gpu
- {<<: *app, metadata: {name: fits}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: small}, containers: [{name: a, image: a, resources: {requests: {cpu: 3, memory: 12Gi}}}]}}}}
- {<<: *app, metadata: {name: all-cpus}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: small}, containers: [{name: a, image: a, resources: {requests: {cpu: 4}}}]}}}} # want fits-no-pool: room for 4 of cpu
- {<<: *app, metadata: {name: all-memory}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: small}, containers: [{name: a, image: a, resources: {limits: {memory: 16Gi}}}]}}}} # want fits-no-pool: room for 16Gi of memory
- {<<: *app, metadata: {name: over-limit}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: future}, containers: [{name: a, image: a, resources: {requests: {cpu: 5}}}]}}}} # want fits-no-pool: is limited to 4 of cpu
- {<<: *app, metadata: {name: new-family}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: future, kubernetes.io/arch: arm64}}}}}
- {<<: *app, metadata: {name: category}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: plain, node.kubernetes.io/instance-type: r7i.large}}}}} # want fits-no-pool: has no instance type with
- {<<: *app, metadata: {name: second-term}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [old]}]}, {matchExpressions: [{key: size, operator: Exists}]}]}}}}}}}
# Other nodes may do for these.
- {<<: *app, metadata: {name: windows}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {kubernetes.io/os: windows, team: b}}}}}
- {<<: *app, metadata: {name: huge}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, resources: {requests: {cpu: 5000}}}]}}}}
- {<<: *app, metadata: {name: other-size}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {size: large}}}}}
- {<<: *app, metadata: {name: kept-off}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}]}}}}}}}
- {<<: *app, metadata: {name: unfilled}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: $POOL}}}}}
- {<<: *app, metadata: {name: would-rather}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: karpenter.sh/nodepool, operator: DoesNotExist}]}}]}}}}}} # want prefers-other-nodes: #1265
- {<<: *app, metadata: {name: slow}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: plain}, terminationGracePeriodSeconds: 7200}}}} # want tgp-cuts-pod: ends a drain after 3600s
- {<<: *app, metadata: {name: in-time}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, terminationGracePeriodSeconds: 3600}}}}
