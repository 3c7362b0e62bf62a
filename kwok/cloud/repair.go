package cloud

// RepairTolerationSetting is an environment variable of Karpenter's. A duration in it caps how long the cloud tolerates a Node's fault.
// From Karpenter 1.15 a fault cannot be backdated to before its Node was created, so nothing else shortens the wait for a repair.
const RepairTolerationSetting = "PLUMBLINE_REPAIR_TOLERATION"

// RepairPoliciesSetting is another. It replaces the stock repair policies with a JSON list of the release's cloudprovider.RepairPolicy.
const RepairPoliciesSetting = "PLUMBLINE_REPAIR_POLICIES"
