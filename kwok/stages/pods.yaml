# At most one stage matches a pod at a time; kwok would otherwise pick one at random.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-start
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - jq: {key: .status.phase, operator: In, values: [Pending]}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          phase: Running
          startTime: {{ $now }}
          observedGeneration: {{ or .metadata.generation 0 }}
          conditions:
          - {type: Initialized, status: "True", lastTransitionTime: {{ $now }} }
          - {type: ContainersReady, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }} }
          - {type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }} }
          containerStatuses:
          {{ range .spec.containers }}
          - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: false, state: {running: {startedAt: {{ $now }} } } }
          {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-ready
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - jq: {key: .status.phase, operator: In, values: [Running]}
      - jq: {key: '.metadata.annotations["plumbline.test/exit-code"]', operator: DoesNotExist}
      - jq: {key: '.metadata.annotations["plumbline.test/ready"]', operator: NotIn, values: ["false"]}
      # This is how Karpenter's own tests ask for a pod that never becomes ready.
      - jq: {key: '.metadata.labels["kwok.x-k8s.io/stage"]', operator: NotIn, values: [unhealthy]}
      - jq: {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: NotIn, values: ["True"]}
  delay:
    durationMilliseconds: 0
    durationFrom:
      jq: {expression: '.metadata.annotations["plumbline.test/ready-after"]'}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          observedGeneration: {{ or .metadata.generation 0 }}
          conditions:
          - {type: ContainersReady, status: "True", reason: null, lastTransitionTime: {{ $now }} }
          - {type: Ready, status: "True", reason: null, lastTransitionTime: {{ $now }} }
          containerStatuses:
          {{ range .status.containerStatuses }}
          - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: true, state: {running: {startedAt: {{ Quote .state.running.startedAt }} } } }
          {{ end }}
---
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-unready
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - jq: {key: .status.phase, operator: In, values: [Running]}
      - jq: {key: '.metadata.annotations["plumbline.test/exit-code"]', operator: DoesNotExist}
      - jq: {key: '.metadata.annotations["plumbline.test/ready"]', operator: In, values: ["false"]}
      - jq: {key: '.status.conditions[]? | select(.type == "Ready") | .status', operator: In, values: ["True"]}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          observedGeneration: {{ or .metadata.generation 0 }}
          conditions:
          - {type: ContainersReady, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }} }
          - {type: Ready, status: "False", reason: ContainersNotReady, lastTransitionTime: {{ $now }} }
          containerStatuses:
          {{ range .status.containerStatuses }}
          - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: false, state: {running: {startedAt: {{ Quote .state.running.startedAt }} } } }
          {{ end }}
---
# Nothing ends by itself, a Job's pod included.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-exit
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: .metadata.deletionTimestamp, operator: DoesNotExist}
      - jq: {key: .status.phase, operator: In, values: [Running]}
      - jq: {key: '.metadata.annotations["plumbline.test/exit-code"]', operator: Exists}
  steps:
    - patch:
        subresource: status
        root: status
        type: strategic
        template: |
          {{ $now := Now | Quote }}
          {{ $code := index .metadata.annotations "plumbline.test/exit-code" | atoi }}
          phase: {{ if eq $code 0 }}Succeeded{{ else }}Failed{{ end }}
          observedGeneration: {{ or .metadata.generation 0 }}
          conditions:
          - {type: ContainersReady, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
          - {type: Ready, status: "False", reason: PodCompleted, lastTransitionTime: {{ $now }} }
          containerStatuses:
          {{ range .spec.containers }}
          - {name: {{ Quote .name }}, image: {{ Quote .image }}, ready: false, state: {terminated: {exitCode: {{ $code }}, finishedAt: {{ $now }} } } }
          {{ end }}
---
# A deleted pod uses its whole grace period. Its deletionTimestamp is the end of that, rounded down to a second.
apiVersion: kwok.x-k8s.io/v1alpha1
kind: Stage
metadata:
  name: pod-terminate
spec:
  resourceRef: {apiGroup: v1, kind: Pod}
  selector:
    matchExpressions:
      - jq: {key: '.metadata.deletionGracePeriodSeconds | select(. > 0)', operator: Exists}
  delay:
    durationMilliseconds: 0
    durationFrom:
      jq: {expression: '.metadata.deletionTimestamp | fromdateiso8601 + 1 | todateiso8601'}
  steps:
    - delete: true
