# The values of Karpenter's Helm chart before the upgrade.
settings:
  clusterName: demo
  featureGates:
    spotToSpotConsolidation: true
