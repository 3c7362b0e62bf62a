- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: invalid}
  spec:
    <<: &rest
      limits: {cpu: 8}
      template:
        spec: {nodeClassRef: {group: a, kind: b, name: c}, requirements: []}
    disruption:
      budgets:
        - {nodes: "0", duration: 1h, schedule: "0 0 * * fri-mon"} # want budget-schedule-invalid: a range cannot wrap
        - {nodes: "0", duration: 1h, schedule: "CRON_TZ=Asia/Seoul 0 0 * * *"} # want budget-schedule-invalid: give the hours in UTC
        - {nodes: "0", duration: 1h, schedule: "0 0 0 * * *"} # want budget-schedule-invalid: write five fields
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: closed}
  spec:
    <<: *rest
    disruption:
      budgets:
        - {nodes: "4", duration: 1h, schedule: "@weekly"}
        - {nodes: 0%, reasons: [Drifted]} # want budget-always-zero: is active for Drifted
        - {nodes: 30%}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: closed-by-windows}
  spec:
    <<: *rest
    disruption:
      budgets:
        - {nodes: "0", duration: 24h, schedule: "@daily"} # want budget-always-zero: leave a gap
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: open}
  spec:
    <<: *rest
    disruption:
      budgets:
        - {nodes: "1", reasons: [Empty]}
        - {nodes: "0", duration: 8h, schedule: "0 9 * * *"} # want budget-open-outside-window: for Drifted and Underutilized has
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: sound}
  spec:
    <<: *rest
    disruption:
      budgets:
        - {nodes: 5%}
        - {nodes: "0", duration: 720h, schedule: "0 0 15 12 *"}
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: unlimited}
  spec:
    <<: *rest
    limits: {} # want no-limits: it sets no limits
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: static}
  spec: {<<: *rest, limits: null, replicas: 2} # want needs-gate: StaticCapacity
- apiVersion: karpenter.sh/v1
  kind: NodePool
  metadata: {name: static} # want duplicate-object: also defined at testdata/budgets.yaml:56
  spec: *rest
