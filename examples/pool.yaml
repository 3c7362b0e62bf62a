# A pool that applies without complaint, and has a trap in it. Try: plumbline check -f examples/pool.yaml
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: workers
spec:
  limits: {cpu: 400}
  disruption:
    consolidateAfter: 1m
    budgets:
      - {nodes: "2", schedule: "0 9 * * mon-fri", duration: 8h}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: kubernetes.io/os, operator: In, values: [linux]}
