package release

import (
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// GatesSetting is the environment variable that holds Karpenter's feature gates.
const GatesSetting = "FEATURE_GATES"

// IgnoreDRASetting is the environment variable that turns dynamic resource allocation on, when it is false.
const IgnoreDRASetting = "IGNORE_DRA_REQUESTS"

// Gate is one of Karpenter's feature gates.
type Gate string

// The feature gates.
const (
	CapacityBuffer            Gate = "CapacityBuffer"
	NodeOverlay               Gate = "NodeOverlay"
	NodeRepair                Gate = "NodeRepair"
	PodDeletionCostManagement Gate = "PodDeletionCostManagement"
	ReservedCapacity          Gate = "ReservedCapacity"
	SpotToSpotConsolidation   Gate = "SpotToSpotConsolidation"
	StaticCapacity            Gate = "StaticCapacity"
	TerminateFirstDrift       Gate = "TerminateFirstDrift"
	TerminateFirstRepair      Gate = "TerminateFirstRepair"
)

// Gates lists the known gates.
func Gates() []Gate {
	return slices.Sorted(slices.Values(lo.FlatMap(table, func(m minor, _ int) []Gate { return m.gates })))
}

// Releases returns the releases that have a known gate.
func (g Gate) Releases() Set {
	if m, known := lo.Find(table, func(m minor) bool { return slices.Contains(m.gates, g) }); known {
		return m.onwards()
	}
	return ""
}

// IsOn reports whether the gate is on in a release that runs with these settings.
func (g Gate) IsOn(version string, settings map[string]string) bool {
	on := slices.ContainsFunc(changesUpTo(version), func(m minor) bool { return slices.Contains(m.gatesOn, g) })
	for entry := range strings.SplitSeq(settings[GatesSetting], ",") {
		if name, value, _ := strings.Cut(entry, "="); strings.TrimSpace(name) == string(g) {
			on, _ = strconv.ParseBool(strings.TrimSpace(value)) // Karpenter does not start with any other value
		}
	}
	return on && g.Releases().Has(version)
}

// JoinGates makes one value of [GatesSetting] out of several.
func JoinGates(values ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" }), ",")
}
