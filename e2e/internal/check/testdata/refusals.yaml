# A selftest applies each of these to the real API server and AWS provider, which must agree with check. Names are unique within a kind.
- &class
  apiVersion: karpenter.k8s.aws/v1
  kind: EC2NodeClass
  metadata: {name: plain}
  spec: &ec2
    role: plumbline-node
    amiSelectorTerms: [{alias: al2023@v20260101}]
    subnetSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
    securityGroupSelectorTerms: [{tags: {karpenter.sh/discovery: plumbline}}]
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
- &app
  apiVersion: apps/v1
  kind: Deployment
  metadata: {name: plain}
  spec:
    selector: &selector {matchLabels: &labels {app: a}}
    template:
      metadata: {labels: *labels}
      spec: &pod {containers: [{name: a, image: a}]}
- {<<: *pool, metadata: {name: upper-case}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [ON_DEMAND]}]}}}} # want never-ready: no valid values found in [ON_DEMAND]
- {<<: *pool, metadata: {name: tenancy}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [host]}]}}}} # want never-ready: expected one of: dedicated default
- {<<: *pool, metadata: {name: one-typo}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, ondemand]}]}}}} # want unknown-label-value: only the other values
- {<<: *pool, metadata: {name: too-few}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot, ondemand], minValues: 2}]}}}} # want never-ready: not enough valid values
- {<<: *pool, metadata: {name: spaced}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: team, operator: In, values: ["a b"]}]}}}} # want never-ready: invalid value a b
- {<<: *pool, metadata: {name: taint-twice}, spec: {<<: *limited, template: {spec: {<<: *node, taints: [&taint {key: a, effect: NoSchedule}], startupTaints: [*taint]}}}} # want never-ready: startupTaints[0]: duplicate taint
- {<<: *pool, metadata: {name: taint-effects}, spec: {<<: *limited, template: {spec: {<<: *node, taints: [*taint, {key: a, effect: NoExecute}]}}}}
- {<<: *pool, metadata: {name: label-key}, spec: {<<: *limited, template: {metadata: {labels: {a b: c}}, spec: {<<: *node}}}} # want never-ready: invalid key name
- {<<: *pool, metadata: {name: class-kind}, spec: {<<: *limited, template: {spec: {<<: *node, nodeClassRef: {group: karpenter.k8s.aws, kind: NodeClass, name: plain}}}}} # want never-ready: no provider has NodeClass
- {<<: *pool, metadata: {name: own-label}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.sh/mine, operator: Exists}]}}}} # want invalid-field: restricted
- {<<: *pool, metadata: {name: misspelt}, spec: {<<: *limited, template: {spec: {<<: *node, expiresAfter: 1h}}}} # want invalid-field: did you mean expireAfter?
- {<<: *pool, metadata: {name: arm-family}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: kubernetes.io/arch, operator: In, values: [arm64]}, {key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]}]}}}} # want no-instance-type: instance-family In [m5], kubernetes.io/arch In [arm64]
- {<<: *pool, metadata: {name: x86}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: kubernetes.io/arch, operator: In, values: [x86_64]}]}}}} # want no-instance-type: x86_64
- {<<: *pool, metadata: {name: no-size}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [m5.lrge]}]}}}} # want no-instance-type: m5.lrge
- {<<: *pool, metadata: {name: contradiction}, spec: {<<: *limited, template: {metadata: {labels: {karpenter.sh/capacity-type: on-demand}}, spec: {<<: *node, requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]}}}} # want no-instance-type: allows no value
- {<<: *pool, metadata: {name: gpu-in-c}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c]}, {key: karpenter.k8s.aws/instance-gpu-count, operator: Gt, values: ["0"]}]}}}} # want no-instance-type: instance-gpu-count
- {<<: *pool, metadata: {name: narrow}, spec: {<<: *limited, template: {spec: {<<: *node, requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [m]}, {key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["4"]}, {key: karpenter.k8s.aws/instance-memory, operator: In, values: ["16384"]}, {key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["5"]}]}}}}
- {<<: *class, metadata: {name: al2}, spec: {<<: *ec2, amiSelectorTerms: [{alias: al2@v20250101}]}} # want never-ready: no AL2 images
- {<<: *class, metadata: {name: kubelet-typo}, spec: {<<: *ec2, kubelet: {maxPod: 110}}} # want never-ready: rename it to maxPods
- {<<: *class, metadata: {name: kubelet-type}, spec: {<<: *ec2, kubelet: {cpuCFSQuota: "yes"}}} # want never-ready: must be true or false
- {<<: *class, metadata: {name: kubelet-signal}, spec: {<<: *ec2, kubelet: {evictionHard: {memory: 5%}}}} # want never-ready: valid keys for evictionHard
- {<<: *class, metadata: {name: kubelet-threshold}, spec: {<<: *ec2, kubelet: {evictionHard: {memory.available: 5 %}}}} # want never-ready: should match
- {<<: *class, metadata: {name: kubelet-soft}, spec: {<<: *ec2, kubelet: {evictionSoft: {memory.available: 5%}, evictionSoftGracePeriod: {memory.available: soon}}}} # want never-ready: must be a duration
- {<<: *class, metadata: {name: kubelet-lone}, spec: {<<: *ec2, kubelet: {evictionSoft: {memory.available: 5%}}}} # want never-ready: evictionSoftGracePeriod
- {<<: *class, metadata: {name: kubelet-gc}, spec: {<<: *ec2, kubelet: {imageGCHighThresholdPercent: 50, imageGCLowThresholdPercent: 60}}} # want never-ready: must be greater
- {<<: *class, metadata: {name: kubelet-reserved}, spec: {<<: *ec2, kubelet: {kubeReserved: {gpu: "1"}}}} # want never-ready: valid keys for kubeReserved
- {<<: *class, metadata: {name: kubelet-taints}, spec: {<<: *ec2, kubelet: {registerWithTaints: [{key: a, effect: NoSchedule}]}}} # want never-ready: sets this itself
- {<<: *class, metadata: {name: kubelet-any}, spec: {<<: *ec2, kubelet: {maxPods: 50, cpuManagerPolicy: static, clusterDNS: [10.0.0.10, 10.0.0.11], kubeReserved: {cpu: 200m}, tlsCurvePreferences: [29]}}}
- {<<: *class, metadata: {name: rocket}, spec: {<<: *ec2, amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}], kubelet: {maxPods: 50, clusterDNS: [10.0.0.10]}, userData: "[settings.kubernetes]\nmax-pods = 5"}}
- {<<: *class, metadata: {name: rocket-per-core}, spec: {<<: *ec2, amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}], kubelet: {podsPerCore: 2}}} # want never-ready: does not apply
- {<<: *class, metadata: {name: rocket-any}, spec: {<<: *ec2, amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}], kubelet: {cpuManagerPolicy: static}}} # want never-ready: does not apply
- {<<: *class, metadata: {name: rocket-dns}, spec: {<<: *ec2, amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}], kubelet: {clusterDNS: [10.0.0.10, 10.0.0.11]}}} # want never-ready: only one address
- {<<: *class, metadata: {name: rocket-script}, spec: {<<: *ec2, amiFamily: Bottlerocket, amiSelectorTerms: [{alias: bottlerocket@v1.50.0}], userData: "#!/bin/bash\necho hello"}} # want never-ready: which line 2
- {<<: *class, metadata: {name: tagged}, spec: {<<: *ec2, tags: {karpenter.sh/nodepool: a}}} # want invalid-field: restricted tag
- {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: dearer}, spec: {requirements: [], priceAdjustment: +10%}} # want needs-gate: NodeOverlay
- {apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: upper-case}, spec: {requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [SPOT]}], priceAdjustment: +20%, weight: 2}} # want never-ready: no valid values
- {apiVersion: karpenter.io/v1, kind: NodePool, metadata: {name: elsewhere}, spec: {}} # want unknown-api: write karpenter.sh/v1 NodePool
- {apiVersion: karpenter.sh/v1, kind: EC2NodeClass, metadata: {name: core}, spec: {}} # want unknown-api: write karpenter.k8s.aws/v1 EC2NodeClass
- {apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: old}, spec: {}} # want removed-api: in 1.25
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: no-selector}, spec: {template: {metadata: {labels: *labels}, spec: *pod}}} # want invalid-field: spec.selector: Required
- {apiVersion: apps/v1, kind: DaemonSet, metadata: {name: mismatch}, spec: {selector: *selector, template: {metadata: {labels: {app: b}}, spec: *pod}}} # want invalid-field: does not match
- {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: claims}, spec: {selector: *selector, volumeClaimTemplates: [{metadata: {name: data}, spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}],
    template: {metadata: {labels: *labels}, spec: {containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /a}]}]}}}}
- {<<: *app, metadata: {name: Capital}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod}}}} # want invalid-field: RFC 1123
- {<<: *app, metadata: {name: negative}, spec: {replicas: -1, selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod}}}} # want invalid-field: greater than or equal to 0
- {<<: *app, metadata: {name: empty}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: []}}}} # want invalid-field: containers: Required
- {<<: *app, metadata: {name: no-image}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a}]}}}} # want invalid-field: image: Required
- {<<: *app, metadata: {name: no-name}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{image: a}]}}}} # want invalid-field: name: Required
- {<<: *app, metadata: {name: twins}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, initContainers: [{name: a, image: a}]}}}} # want invalid-field: another container
- {<<: *app, metadata: {name: once}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, restartPolicy: Never}}}} # want invalid-field: Unsupported value
- {<<: *app, metadata: {name: port}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, ports: [{name: http}]}]}}}} # want invalid-field: containerPort: Required
- {<<: *app, metadata: {name: variable}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, env: [{value: a}]}]}}}} # want invalid-field: name: Required
- {<<: *app, metadata: {name: mount}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, volumeMounts: [{name: data, mountPath: /a}]}]}}}} # want invalid-field: no volume of this name
- {<<: *app, metadata: {name: over}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]}}}} # want invalid-field: less than or equal
- {<<: *app, metadata: {name: gpu-request}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, resources: {requests: {nvidia.com/gpu: 1}}}]}}}} # want invalid-field: equal to the limit
- {<<: *app, metadata: {name: gpu-limit}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, containers: [{name: a, image: a, resources: {limits: {nvidia.com/gpu: 1}}}]}}}}
- {<<: *app, metadata: {name: tolerant}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, tolerations: [{key: a, operator: Exists, value: b}]}}}} # want invalid-field: must be empty
- {<<: *app, metadata: {name: keyless}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, tolerations: [{value: b}]}}}} # want invalid-field: must be Exists
- {<<: *app, metadata: {name: effect}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, tolerations: [{key: a, effect: Noschedule}]}}}} # want invalid-field: Unsupported value
- {<<: *app, metadata: {name: spread}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]}}}} # want invalid-field: whenUnsatisfiable: Required
- {<<: *app, metadata: {name: operator}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Equals, values: [b]}]}]}}}}}}} # want invalid-field: must be In
- {<<: *app, metadata: {name: valueless}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}}}}} # want invalid-field: values: Required
- {<<: *app, metadata: {name: apart}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *selector}]}}}}}} # want invalid-field: topologyKey: Required
- {<<: *app, metadata: {name: weightless}, spec: {selector: *selector, template: {metadata: {labels: *labels}, spec: {<<: *pod, affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{podAffinityTerm: {topologyKey: a}}]}}}}}} # want invalid-field: range 1-100
- {apiVersion: batch/v1, kind: Job, metadata: {name: plain}, spec: &job {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
- {apiVersion: batch/v1, kind: Job, metadata: {name: always}, spec: {template: {spec: *pod}}} # want invalid-field: restartPolicy: Required
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: plain}, spec: {schedule: "@daily", jobTemplate: {spec: *job}}}
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: never}, spec: {jobTemplate: {spec: *job}}} # want invalid-field: schedule: Required
- {apiVersion: batch/v1, kind: CronJob, metadata: {name: seconds}, spec: {schedule: "0 0 0 * * *", jobTemplate: {spec: *job}}} # want invalid-field: exactly 5 fields
- {apiVersion: v1, kind: Service, metadata: {name: headless}, spec: {clusterIP: None}}
- {apiVersion: v1, kind: Service, metadata: {name: portless}, spec: {}} # want invalid-field: ports: Required
- {apiVersion: v1, kind: Service, metadata: {name: unnamed}, spec: {ports: [{name: a, port: 1}, {port: 2}]}} # want invalid-field: ports[1].name: Required
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: plain}, spec: *claim}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: sizeless}, spec: {accessModes: [ReadWriteOnce]}} # want invalid-field: storage: Required
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: plain}, spec: {maxReplicas: 2, scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: other}}}
- {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: endless}, spec: {scaleTargetRef: *target}} # want invalid-field: maxReplicas: Required
- {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: untyped}, spec: {rules: [{http: {paths: [{path: /, backend: {service: {name: a, port: {number: 1}}}}]}}]}} # want invalid-field: pathType: Required
- {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: nobodys}, reclaimPolicy: Delete} # want invalid-field: provisioner: Required
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: "system:plain"}, roleRef: {kind: Role, name: a}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: unbound}, roleRef: {kind: Role}} # want invalid-field: name: Required
- {apiVersion: v1, kind: ConfigMap, metadata: {}} # want invalid-field: metadata.name: Required
