# For --cloud. Upstream's kwok provider has no GPUs, no reservations and no drift of its own.
implementation:
  organization: kubernetes-sigs
  project: karpenter/kwok
  url: https://github.com/kubernetes-sigs/karpenter/tree/main/kwok
  version: v1.15.2
core: v1.15.2
instanceTypes:
  small: {name: s-2x-amd64-linux, cpus: 2}
  large: {name: s-4x-amd64-linux, cpus: 4}
zones: [test-zone-a, test-zone-b, test-zone-c, test-zone-d]
capacityTypes: [on-demand, spot]
fault: {type: KWOKUnhealthy, status: "True", after: 30s}
