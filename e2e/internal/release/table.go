package release

import (
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// minor is one row of [table]: what a release of Karpenter's core changed, as far as plumbline must know.
type minor struct {
	// since is a minor version, or the patch that made the change.
	since string
	// measured is the patch that plumbline is tested with, if there is one.
	measured string
	// kubernetes is the newest that it supports by karpenter.sh/docs/upgrading/compatibility, if that moved.
	kubernetes string
	// gates are new. Karpenter ignores one that it does not know, so only this can tell that a release lacks it.
	gates []Gate
	// gatesOn are on by default from here on.
	gatesOn []Gate
	// reasons are new, and droppedReasons gone. They are written out, since users' alerts match these words, and a rename must not pass.
	reasons, droppedReasons []reasonSet
}

// table has all that differs between releases, newest first. The first row's is the default.
var table = []minor{
	{
		since: "1.15", measured: "v1.15.2", kubernetes: "v1.37",
		gates: []Gate{PodDeletionCostManagement, TerminateFirstDrift, TerminateFirstRepair},
		reasons: []reasonSet{
			onClaim("Initialized=Unknown", "Rebooting"), onClaim("DisruptionReason=True", "Unhealthy"),
			onClaim("Rebooting=True", "RebootRequested", "RebootIssued"), onClaim("Rebooting=False", "RebootSucceeded", "RebootFailed"),
		},
	},
	{since: "1.14", measured: "v1.14.3", gates: []Gate{CapacityBuffer}, reasons: []reasonSet{onClaim("Initialized=Unknown", "DRADriverPoolsNotPublished")}},
	{since: "1.13", kubernetes: "v1.36"},
	{since: "1.12", measured: "v1.12.1"},
	{since: "1.11", reasons: []reasonSet{onClaim("Registered=Unknown", "RegistrationHookPending")}},
	{since: "1.9", measured: "v1.9.0", kubernetes: "v1.35"},
	{since: "1.8", measured: "v1.8.2", gates: []Gate{StaticCapacity}},
	{since: "1.7", gates: []Gate{NodeOverlay}},
	{
		since: "1.6", measured: "v1.6.4", kubernetes: "v1.34", gatesOn: []Gate{ReservedCapacity},
		reasons: []reasonSet{
			onClaim("Drained=True", "Drained"), onClaim("Drained=Unknown", "Draining"), onClaim("VolumesDetached=True", "VolumesDetached"),
			onClaim("VolumesDetached=Unknown", "AwaitingVolumeDetachment"), onClaim("VolumesDetached=False", "TerminationGracePeriodElapsed"),
		},
	},
	{
		since: "1.5", measured: "v1.5.5", kubernetes: "v1.33",
		droppedReasons: []reasonSet{onClaim("Registered=False", "UnregisteredTaintNotFound"), onClaim("DisruptionReason=True", "DisruptionReason")},
	},
	{
		since: "1.3", gates: []Gate{ReservedCapacity},
		reasons: []reasonSet{
			onPool("NodeRegistrationHealthy=True", "NodeRegistrationHealthy"),
			onPool("NodeRegistrationHealthy=False", "RegistrationFailed", "LaunchFailed", Awaiting, ProviderReasons),
		},
	},
	{
		since: "1.2", measured: "v1.2.0", kubernetes: "v1.32",
		reasons: []reasonSet{onClaim("DisruptionReason=True", "DisruptionReason", "Drifted", "Empty", "Underutilized")},
	},
	{
		since: "1.1", measured: "v1.1.5", gates: []Gate{NodeRepair},
		reasons: []reasonSet{
			onPool("Ready=Unknown", "ReconcilingDependents"), onClaim("Ready=Unknown", "ReconcilingDependents"), onClaim("Drifted=True", "InstanceTypeNotFound"),
		},
		droppedReasons: []reasonSet{onPool("Ready=Unknown", "UnhealthyDependents"), onClaim("Ready=Unknown", "UnhealthyDependents")},
	},
	{since: "1.0.5", kubernetes: "v1.31"},
	{
		since: "1.0", measured: "v1.0.8", kubernetes: "v1.30", gates: []Gate{SpotToSpotConsolidation},
		reasons: []reasonSet{
			onPool("ValidationSucceeded=True", "ValidationSucceeded"), onPool("ValidationSucceeded=False", "NodePoolValidationFailed"),
			onPool("NodeClassReady=True", "NodeClassReady"),
			onPool("NodeClassReady=False", "NodeClassNotFound", "NodeClassTerminating", "NodeClassReadinessUnknown", ProviderReasons),
			onPool("Ready=True", "Ready"), onPool("Ready=False", "UnhealthyDependents"), onPool("Ready=Unknown", "UnhealthyDependents"),

			onClaim("Launched=True", "Launched"), onClaim("Launched=Unknown", "LaunchFailed", ProviderReasons),
			onClaim("Registered=True", "Registered"), onClaim("Registered=Unknown", "NodeNotFound"),
			onClaim("Registered=False", "MultipleNodesFound", "UnregisteredTaintNotFound"),
			onClaim("Initialized=True", "Initialized"),
			onClaim("Initialized=Unknown", "NodeNotFound", "NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist", "ResourceNotRegistered"),
			onClaim("Drifted=True", "NodePoolDrifted", "RequirementsDrifted", cloud.ImageDrifted, ProviderReasons),
			onClaim("Consolidatable=True", "Consolidatable"), onClaim("InstanceTerminating=True", "InstanceTerminating"),
			onClaim("ConsistentStateFound=True", "ConsistentStateFound"), onClaim("ConsistentStateFound=False", "ConsistencyCheckFailed"),
			onClaim("Ready=True", "Ready"), onClaim("Ready=False", "UnhealthyDependents"), onClaim("Ready=Unknown", "UnhealthyDependents"),
		},
	},
}

// onwards is this release and all later ones.
func (m minor) onwards() Set {
	if m.since == table[len(table)-1].since {
		return ""
	}
	return Set(">=" + m.since)
}

// changesUpTo returns the rows that apply to a release, oldest first.
func changesUpTo(version string) []minor {
	rows := lo.Filter(table, func(m minor, _ int) bool { return m.onwards().Has(version) })
	slices.Reverse(rows)
	return rows
}
