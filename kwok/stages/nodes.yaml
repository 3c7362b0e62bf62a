# A Node turns Ready when it appears, and stays so through its lease. Other conditions are left alone.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-ready
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - jq: {key: '.metadata.annotations["plumbline.test/ready"]', operator: NotIn, values: ["false", "unknown"]}
      - jq: {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          phase: Running
          conditions:
          {{ range NodeConditions }}
          - {type: {{ Quote .type }}, status: {{ Quote .status }}, reason: {{ Quote .reason }}, message: {{ Quote .message }},
             lastHeartbeatTime: {{ $now }}, lastTransitionTime: {{ $now }} }
          {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-unready
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - jq: {key: '.metadata.annotations["plumbline.test/ready"]', operator: In, values: ["false"]}
      - jq: {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: NotIn, values: ["False"]}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          phase: Running
          conditions:
          - {type: Ready, status: "False", reason: KubeletNotReady, message: held unready by its annotation,
             lastHeartbeatTime: {{ $now }}, lastTransitionTime: {{ $now }} }
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: node-unreachable
spec:
  resourceRef: {apiGroup: v1, kind: Node}
  selector:
    matchExpressions:
      - jq: {key: '.metadata.annotations["plumbline.test/ready"]', operator: In, values: ["unknown"]}
      - jq: {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: NotIn, values: ["Unknown"]}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          conditions:
          - {type: Ready, status: Unknown, reason: NodeStatusUnknown, message: held unreachable by its annotation,
             lastHeartbeatTime: {{ $now }}, lastTransitionTime: {{ $now }} }
