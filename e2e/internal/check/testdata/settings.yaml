apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: karpenter}
spec:
  chart: {spec: {chart: karpenter, sourceRef: {kind: HelmRepository, name: karpenter}}}
  values:
    replica: 1 # want unknown-setting: write replicas
    podLabels: {any: "{{ .Release.Name }}"}
    controller:
      resources: {requests: {cpu: 1}}
      env:
        - {name: LEADER_ELECT, value: "false"} # want unknown-setting: DISABLE_LEADER_ELECTION
    settings:
      spotToSpotConsolidation: true # want unknown-setting: write settings.featureGates.spotToSpotConsolidation
      featureGates:
        drift: false # want unknown-setting: cannot be turned off
        StaticCapacity: true # want unknown-setting: write settings.featureGates.staticCapacity
        podDeletionCostManagement: true
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: karpenter}
spec:
  sources:
    - {repoURL: public.ecr.aws/karpenter, chart: karpenter-crd, helm: {values: "webhook: {}"}}
    - repoURL: public.ecr.aws/karpenter
      chart: karpenter
      helm:
        parameters:
          - {name: settings.featureGates.nodeOverlay, value: "true"}
          - {name: settings.clustername, value: a} # want unknown-setting: write settings.clusterName
        values: |
          logLevel: debug
          webhook: {enabled: true} # want unknown-setting: has no value webhook
---
{apiVersion: karpenter.sh/v1alpha1, kind: NodeOverlay, metadata: {name: a}, spec: {requirements: [], priceAdjustment: +10%}}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: static}
spec:
  replicas: 2 # want needs-gate: which the settings leave off
  template: {spec: {nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}, requirements: []}}
---
apiVersion: v1
kind: Pod
metadata:
  name: a
  annotations: {controller.kubernetes.io/pod-deletion-cost: "5"} # want deletion-cost-overwritten: karpenter.sh/disruption-cost
spec: {containers: [{name: a, image: a}]}
