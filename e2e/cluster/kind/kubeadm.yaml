# Patches to what kind gives kubeadm. They name no apiVersion, which kind picks by the Kubernetes version.
kind: ClusterConfiguration
etcd:
  local:
    extraArgs: {unsafe-no-fsync: "true", log-level: warn}
apiServer:
  extraArgs:
    audit-policy-file: /plumbline/audit-policy.yaml
    audit-log-path: /plumbline/audit.log
    audit-log-maxsize: "$AUDIT_LOG_MAX_SIZE"
  extraVolumes:
    - {name: plumbline, hostPath: /plumbline, mountPath: /plumbline}
# With one of each, an election adds nothing but a way to die on a busy machine.
# The API server's proxy asks for their health at the node's address.
controllerManager:
  extraArgs: {leader-elect: "false", bind-address: 0.0.0.0, kube-api-qps: "200", kube-api-burst: "400", allocate-node-cidrs: "false"}
scheduler:
  extraArgs: {leader-elect: "false", bind-address: 0.0.0.0, kube-api-qps: "200", kube-api-burst: "400"}
---
kind: InitConfiguration
# This list replaces kind's. No pod of ours uses a Service, and a pending one would have Karpenter launch a node.
skipPhases: [preflight, addon/kube-proxy, addon/coredns]
nodeRegistration:
  taints:
    # kind removes this one, and fails if it is not there.
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
    - {key: CriticalAddonsOnly, effect: NoSchedule}
---
kind: KubeletConfiguration
failCgroupV1: false
# A change among the devices shows only with the next status.
nodeStatusUpdateFrequency: 2s
nodeStatusReportFrequency: 5m
# Logs are read by their offset, which rotation would void.
containerLogMaxSize: 10Gi
