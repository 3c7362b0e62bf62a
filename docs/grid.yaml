# The cells of grid.md. All are on one Kubernetes, so that only Karpenter differs between them.
cells:
  - {karpenter: [1.0, 1.2, 1.5, 1.6, 1.8, 1.12, 1.15], kubernetes: 1.35, suite: all}
  - {karpenter: [1.1, 1.9, 1.14], kubernetes: 1.35, suite: smoke}
  - {karpenter: 1.6, kubernetes: 1.35, upgradeFrom: karpenter=1.5}
  - {karpenter: 1.15, kubernetes: 1.35, upgradeFrom: karpenter=1.14}
  - {karpenter: 1.15, kubernetes: 1.35, upgradeFrom: karpenter=1.0}
