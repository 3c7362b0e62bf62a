# What the nightly workflow runs: plumbline matrix --file matrix.yaml
# A cell is left out if another has all its specs on the same releases.
cells:
  - karpenter: [1.0, 1.1, 1.2, 1.5, 1.6, 1.8, 1.9, 1.12, 1.14, 1.15]
    kubernetes: nearest
    suite: smoke
  - karpenter: 1.15
    kubernetes: [1.35, 1.36, 1.37]
    suite: smoke

  - karpenter: [1.0, 1.6, 1.12]
    kubernetes: nearest
    suite: all
  - karpenter: 1.15
    kubernetes: 1.37
    suite: all

  - {karpenter: 1.6, kubernetes: nearest, upgradeFrom: karpenter=1.5}
  - {karpenter: 1.15, kubernetes: nearest, upgradeFrom: karpenter=1.14}
  - {karpenter: 1.15, kubernetes: nearest, upgradeFrom: karpenter=1.0}

  - {karpenter: 1.15, kubernetes: 1.36, upgradeFrom: kubernetes=1.35}
  - {karpenter: 1.15, kubernetes: 1.37, upgradeFrom: kubernetes=1.36}

  # A local cluster has the virtual clock unless it is told otherwise, and kind the real one. These show that the two agree.
  - {karpenter: [1.6, 1.15], kubernetes: nearest, suite: all, cluster: local, clock: virtual}
  - {karpenter: 1.15, kubernetes: 1.37, suite: all, cluster: local, clock: real}
  - {provider: aws, karpenter: 1.15, kubernetes: 1.37, suite: all, cluster: local, clock: virtual}

  # These versions are the AWS provider's.
  - {provider: aws, karpenter: [1.0, 1.6, 1.8, 1.12, 1.14], kubernetes: 1.36, suite: smoke}
  - {provider: aws, karpenter: [1.0, 1.6, 1.8, 1.12, 1.14], kubernetes: 1.36, focus: ^aws/}
  - {provider: aws, karpenter: 1.15, kubernetes: 1.37, suite: all}
  - {provider: aws, karpenter: 1.15, kubernetes: 1.36, upgradeFrom: karpenter=1.14}
  - {provider: aws, karpenter: 1.15, kubernetes: 1.36, upgradeFrom: karpenter=1.6}
  - {provider: aws, karpenter: 1.6, kubernetes: 1.36, upgradeFrom: karpenter=1.0}
