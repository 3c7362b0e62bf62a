# A comment that begins "want" gives the finding on its line, and some of its words.
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: misspelt
  lables: {a: b} # want invalid-field: did you mean labels?
spec:
  limits: {cpu: 8}
  wieght: 5 # want invalid-field: did you mean weight?
  template:
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: a}
      kubelet: {maxPods: 5} # want invalid-field: remove it, or move it
      requirements:
        - key: kubernetes.io/os
          operator: Exists
          minvalues: 1 # want invalid-field: did you mean minValues?
status:
  fromAnotherRelease: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: Values} # want invalid-field: RFC 1123
spec:
  limits:
    example.com/chip: lots # want invalid-field: should match
  weight: 101 # want invalid-field: less than or equal to 100
  disruption:
    consolidationPolicy: WhenUnderutilized # want invalid-field: Unsupported value: "WhenUnderutilized"
    budgets:
      - nodes: 0 # want invalid-field: must be of type string
  template:
    spec: # want invalid-field: nodeClassRef: Required value
      requirements:
        - {key: a, operator: In, values: [off]} # want invalid-field: must be of type string
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: rules}
spec:
  limits: {cpu: 8}
  disruption:
    budgets: # want invalid-field: 'schedule' must be set with 'duration'
      - {nodes: "1", schedule: "@daily"}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: a}
      requirements: # want invalid-field: single positive integer value
        - {key: karpenter.k8s.aws/instance-famly, operator: Exists} # want invalid-field: "karpenter.k8s.aws" is restricted
        - {key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: []}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: unreadable}
spec:
  limits: {cpu: "1e-999999999"} # want invalid-field: must be a quantity
  template:
    spec: {nodeClassRef: {group: a, kind: b, name: c}, requirements: []}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: everlasting}
spec:
  template:
    spec:
      nodeClassRef: {group: a, kind: b, name: c}
      requirements: []
      expireAfter: 9999999h # want invalid-field: less than 290 years
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: a}
spec: # want invalid-field: exactly one of ['role', 'instanceProfile']
  amiSelectorTerms: [{alias: bottlerocket@v1.30.0}]
  subnetSelectorTerms: [{id: subnet-1}]
  securityGroupSelectorTerms: [{id: sg-1}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: strict
  labels:
    app: a
    owner: a b # want invalid-field: labels[owner]: Invalid value: "a b"
spec:
  Replicas: 2 # want invalid-field: did you mean replicas?
  template:
    spec:
      evictionResponders: [] # Kubernetes has it from 1.37.
      containers:
        - name: a
          env:
            - {name: PORT, value: 80} # want invalid-field: containers[0].env[0].value: must be a string; put it in quotes
          ports: {containerPort: 80} # want invalid-field: must be a list
          livenessProbe:
            httpget: {port: 80} # want invalid-field: did you mean httpGet?
          readinessProbe:
            tcpSocket: {port: [80]} # want invalid-field: must be a whole number or a string
          resources:
            requests: {memory: 2GB} # want invalid-field: requests.memory: must be a quantity
            limits: {example.com/chip: "1e-999999999"} # want invalid-field: must be a quantity
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: both}
spec:
  minAvailable: "1" # want invalid-field: a number from 0 without quotes
  maxUnavailable: 0 # want invalid-field: cannot be both set
  selector: {}
