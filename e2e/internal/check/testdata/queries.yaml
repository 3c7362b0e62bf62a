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
