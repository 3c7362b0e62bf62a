- &pool
  apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: plain}
  spec: &limited
    limits: {cpu: 1000}
    template:
      spec: &node
        nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: plain}
        requirements: []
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
- {<<: *pool, metadata: {name: pinned}, spec: {<<: *limited, template: {metadata: {labels: {karpenter.sh/capacity-type: spot}}, spec: {<<: *node, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}]}}}} # want label-narrows-requirement: every node is spot
- {<<: *pool, metadata: {name: crash}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: tier, operator: Lt, values: ["0"]}]}}}} # want crashes-controller: bounds on tier
- {<<: *pool, metadata: {name: bounded}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: tier, operator: Lt, values: ["1"]}]}}}}
- {<<: *pool, metadata: {name: foreign}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: eks.amazonaws.com/instance-category, operator: In, values: [c]}]}}}} # want other-providers-label: write karpenter.k8s.aws/instance-category
- {<<: *pool, metadata: {name: auto}, spec: {<<: *limited, template: {spec: {<<: *node, nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c]}]}}}} # want other-providers-label: write eks.amazonaws.com/instance-category
- {<<: *pool, metadata: {name: auto-old}, spec: {<<: *limited, template: {spec: {<<: *node, nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}, expireAfter: 720h}}}} # want auto-mode-lifetime: 21 days
- {<<: *pool, metadata: {name: auto-none}, spec: {<<: *limited, template: {spec: {<<: *node, nodeClassRef: {group: eks.amazonaws.com, kind: NodeClass, name: default}, requirements: [{key: eks.amazonaws.com/instance-family, operator: In, values: [m7g]}, {key: kubernetes.io/arch, operator: In, values: [amd64]}]}}}} # want no-instance-type: eks.amazonaws.com/instance-family
- {<<: *app, metadata: {name: built-in}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/nodepool: general-purpose}}}}}
- {<<: *pool, metadata: {name: counted}, spec: {<<: *limited, limits: {nodes: 4}, template: {spec: {<<: *node}}}} # want known-issue: #2915
- {<<: *pool, metadata: {name: static}, spec: {<<: *limited, limits: {nodes: 4}, replicas: 2, template: {spec: {<<: *node}}}} # want needs-gate: StaticCapacity, which is not the default
- {<<: *pool, metadata: {name: guarded, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {<<: *limited, template: {spec: {<<: *node}}}} # want do-not-disrupt-ignored: on the NodePool itself
- {<<: *pool, metadata: {name: old-guard}, spec: {<<: *limited, template: {metadata: {annotations: {karpenter.sh/do-not-consolidate: "true"}}, spec: {<<: *node}}}} # want retired-name: do-not-consolidate
- {<<: *pool, metadata: {name: converted, annotations: {compatibility.karpenter.sh/v1beta1-kubelet-conversion: "{}"}}, spec: {<<: *limited, template: {spec: {<<: *node}}}} # want retired-name: from 1.1
- {<<: *class, metadata: {name: parameter}, spec: {<<: *ec2, amiFamily: AL2023, amiSelectorTerms: [{ssmParameter: /aws/service/eks/optimized-ami/1.37/amazon-linux-2023/x86_64/standard/recommended/image_id}]}} # want ami-latest-drifts: the parameter
- {<<: *class, metadata: {name: wildcard}, spec: {<<: *ec2, amiFamily: AL2023, amiSelectorTerms: [{name: "node-*"}]}} # want ami-latest-drifts: the name node-*
- {<<: *class, metadata: {name: dated}, spec: {<<: *ec2, amiFamily: AL2023, amiSelectorTerms: [{name: "node-v20260101*"}]}}
- {<<: *class, metadata: {name: expression}, spec: {<<: *ec2, kubelet: {maxPods: "vcpus * 10"}}} # want needs-gate: NodeClassCEL
- {<<: *app, metadata: {name: outside, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod}}}} # want do-not-disrupt-ignored: on the Deployment itself
- {<<: *app, metadata: {name: both, annotations: {karpenter.sh/do-not-disrupt: "true"}}, spec: {selector: *selector, template: {metadata: {labels: *labels, annotations: {karpenter.sh/do-not-disrupt: "true", karpenter.sh/do-not-evict: "true"}}, spec: {<<: *pod}}}}
- {<<: *app, metadata: {name: affirmed}, spec: {selector: *selector, template: {metadata: {labels: *labels, annotations: {karpenter.sh/do-not-disrupt: "yes"}}, spec: {<<: *pod}}}} # want do-not-disrupt-ignored: does not understand
- {<<: *app, metadata: {name: timed}, spec: {selector: *selector, template: {metadata: {labels: *labels, annotations: {karpenter.sh/do-not-disrupt: 4h}}, spec: {<<: *pod}}}}
- {<<: *app, metadata: {name: denied}, spec: {selector: *selector, template: {metadata: {labels: *labels, annotations: {karpenter.sh/do-not-disrupt: "false"}}, spec: {<<: *pod}}}}
- {<<: *app, metadata: {name: evict}, spec: {selector: *selector, template: {metadata: {labels: *labels, annotations: {karpenter.sh/do-not-evict: "true"}}, spec: {<<: *pod}}}} # want retired-name: do-not-evict
- {<<: *app, metadata: {name: provisioner}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, nodeSelector: {karpenter.sh/provisioner-name: a}}}}} # want retired-name: stay Pending
- {<<: *app, metadata: {name: away}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: karpenter.sh/provisioner-name, operator: DoesNotExist}]}]}}}}}}} # want retired-name: no longer kept off
- {<<: *app, metadata: {name: old-taint}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, tolerations: [{key: karpenter.sh/disruption, operator: Exists}]}}}} # want retired-name: karpenter.sh/disrupted
- {<<: *app, metadata: {name: excused, annotations: {karpenter.sh/do-not-disrupt: "true", ignore.plumbline.test/do-not-disrupt-ignored: a policy copies it}}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod}}}}
- {<<: *app, metadata: {name: unexcused, annotations: {ignore.plumbline.test/no-limit: why not}}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod}}}} # want invalid-ignore: the nearest is no-limits
