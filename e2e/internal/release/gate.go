package release

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// GatesSetting is the environment variable that holds Karpenter's feature gates.
const GatesSetting = "FEATURE_GATES"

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

// Karpenter ignores a gate that it does not know, so only this table can tell that a release lacks one.
var gateReleases = map[Gate]Set{
	CapacityBuffer:            ">=1.14",
	NodeOverlay:               ">=1.7",
	NodeRepair:                ">=1.1",
	PodDeletionCostManagement: ">=1.15",
	ReservedCapacity:          ">=1.3",
	SpotToSpotConsolidation:   "",
	StaticCapacity:            ">=1.8",
	TerminateFirstDrift:       ">=1.15",
	TerminateFirstRepair:      ">=1.15",
}

// Gates lists the known gates.
func Gates() []Gate { return slices.Sorted(maps.Keys(gateReleases)) }

// Releases returns the releases that have a known gate.
func (g Gate) Releases() Set { return gateReleases[g] }

// IsOn reports whether the gate is on in a release that runs with these settings.
func (g Gate) IsOn(version string, settings map[string]string) bool {
	on := g == ReservedCapacity && Set(">=1.6").Has(version)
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
