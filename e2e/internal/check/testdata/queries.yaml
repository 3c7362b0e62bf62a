groups:
  - name: karpenter
    rules:
      - expr: karpenter_nodeclaims_disrupted_total{reason="Empty"} > 1 # want metric-label-renamed: has reason="empty"
      - expr: karpenter_nodepools_allowed_disruptions {nodepool="a}", reason=~'Drifted|Empty'} # want metric-label-renamed: reason=~"Drifted|Empty"
      - expr: '{__name__="karpenter_nodeclaims_disrupted_total", reason!="Drifted"}' # want metric-label-renamed: no longer leaves
      - expr: | # want metric-label-renamed: has reason="underutilized"
          # It's no use matching karpenter_nodeclaims_disrupted_total{reason="Empty"}.
          some_new_function(karpenter_nodeclaims_disrupted_total{
            reason="Underutilized",
          }[${WINDOW}]) > ${LIMIT}
      - expr: rate(karpenter_pods_pods_drained_total[5m]) # want metric-renamed: write karpenter_pods_drained_total
      - expr: karpenter_nodeclaims_disrupted_total{reason="drifted", nodepool="Drifted"}
      - expr: karpenter_nodeclaims_disrupted_total{reason=~"(?i)Drifted"}
      - expr: karpenter_nodepool_usage / karpenter_nodepools_limit # want metric-renamed: write karpenter_nodepools_usage
      - expr: karpenter_nodepool_limit or karpenter_nodepools_limit
      - expr: karpenter_pods_startup_time_seconds_count # want metric-renamed: write karpenter_pods_startup_duration_seconds_count
      - expr: karpenter_nodeclaims_launched # want metric-missing: the last that had it was 0.37
      - expr: karpenter_nodepool_allowed_disruptions # want metric-missing: write karpenter_nodepools_allowed_disruptions
      - expr: karpenter_of_another_exporter
      - {record: karpenter_nodes_created, expr: karpenter_nodes_created_total}
      - expr: karpenter_nodes_created
      - expr: karpenter_nodeclaims_disrupted_total{reason="liveness"} # want metric-label-renamed: registration_timeout
      - expr: karpenter_cloudprovider_errors_total{error!=""} # want metric-label-renamed: error="unknown"
      - expr: karpenter_cloudprovider_errors_total{error=~".*"}
      - expr: karpenter_voluntary_disruption_queue_failures_total{consolidation_type="replace"} # want metric-label-renamed: the label decision
      - expr: controller_runtime_reconcile_total{controller="nodeclass.status"} # want metric-label-renamed: controller="nodeclass"
      - expr: my_karpenter_nodeclaims_disrupted_total{reason="Drifted"}
      - expr: label_replace(up, "a", "karpenter_pods_pods_drained_total", "", "")
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: a}
spec:
  groups:
    - rules:
        - expr: karpenter_nodepools_nodes_consuming_budgets{reason="Empty"} # want metric-label-renamed: PrometheusRule a
          labels: {pool: "{{ $labels.nodepool }}"}
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMRule
metadata: {name: a}
spec: {groups: [{rules: [{expr: karpenter_nodepool_usage}]}]} # want metric-renamed: VMRule a
---
apiVersion: v1
kind: ConfigMap
metadata: {name: boards}
data:
  notes.txt: karpenter_nodepool_usage is gone
  board.yaml: |
    panels:
      - panels:
          - targets: [{expr: 'karpenter_nodepool_usage{$filters}'}] # want metric-renamed: ConfigMap boards
---
{"templating": {"list": [{"datasource": "${DS}", "definition": "label_values(karpenter_nodepool_limit, nodepool)"}]}} # want metric-renamed: karpenter_nodepools_limit
