package observe

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/kwok/aws"
)

// Why a node went. Any other reason is Karpenter's own word.
const (
	Drifted       = string(karpv1.DisruptionReasonDrifted)
	Empty         = string(karpv1.DisruptionReasonEmpty)
	Underutilized = string(karpv1.DisruptionReasonUnderutilized)
	Expired       = "Expired"
	NeverStarted  = "NeverStarted"
	// Deleted is for one that was being deleted when it was exported, or whose NodePool is gone.
	Deleted = "Deleted"
	Unknown = "Unknown"
)

// Phase is what came of the set-up, the upgrade or a drill.
type Phase struct {
	Seconds float64 `json:"seconds"`
	// Took is the seconds until the last node had gone.
	Took float64 `json:"tookSeconds,omitempty"`
	// Unsettled says what was still under way when the phase was given up. Endless says that Karpenter kept replacing nodes.
	Unsettled string `json:"unsettled,omitempty"`
	Endless   bool   `json:"endless,omitempty"`
	Before    Fleet  `json:"before"`
	After     Fleet  `json:"after"`
	// Removed has each node that Karpenter began to remove, and AtOnce the most that were tainted or draining together.
	Removed []Removal `json:"removed,omitempty"`
	AtOnce  int       `json:"atOnce"`
	// Stayed counts the nodes of Before that Karpenter did not begin to remove.
	Stayed    int           `json:"stayed"`
	Workloads []Workload    `json:"workloads,omitempty"`
	Blocked   []BlockedNode `json:"holds,omitempty"`
	Unready   []Unready     `json:"unready,omitempty"`
	// Spent is in dollars, by NodePool. Assumed says that some of it is at a spot price that nobody gave.
	Spent   map[string]float64 `json:"spent,omitempty"`
	Assumed bool               `json:"assumed,omitempty"`
	Samples []Sample           `json:"samples,omitempty"`
}

// Sample holds from its second of the phase until the next one's.
type Sample struct {
	Second     float64 `json:"second"`
	Nodes      int     `json:"nodes"`
	HourlyCost float64 `json:"hourlyCost"`
	// Available is the percentage of the workloads' replicas that are ready.
	Available float64 `json:"available"`
}

// Offering is what a node is.
type Offering struct {
	Pool         string `json:"pool"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	CapacityType string `json:"capacityType"`
}

// Fleet is the nodes that run, draining ones included. Outside of a duration it leaves out those that only CronJobs have used.
type Fleet struct {
	Nodes int `json:"nodes"`
	// HourlyCost is in dollars. A reserved node adds nothing, as it is paid for whether it runs or not.
	HourlyCost float64 `json:"hourlyCost"`
	Mix        []Share `json:"mix,omitempty"`
}

// Share is the nodes of one offering.
type Share struct {
	Offering
	Nodes int `json:"nodes"`
	// HourlyCost is that of them all. Assumed says that it is at a spot price that nobody gave.
	HourlyCost float64 `json:"hourlyCost,omitempty"`
	Assumed    bool    `json:"assumed,omitempty"`
}

// Count adds the nodes up by some part of their offering.
func (f Fleet) Count(by func(Offering) string) map[string]int {
	counts := map[string]int{}
	for _, share := range f.Mix {
		counts[by(share.Offering)] += share.Nodes
	}
	return counts
}

// Removal is a node that went, or began to.
type Removal struct {
	Node string `json:"node"`
	Offering
	Reason string `json:"reason"`
	// Cause is what a drifted node's condition says.
	Cause string `json:"cause,omitempty"`
}

// Workload is what became of one workload's pods.
type Workload struct {
	Name     string `json:"name"`
	Replicas int    `json:"replicas"`
	// Lowest is the fewest that were ready and not ending at any moment, and Ready how many are at the end.
	Lowest int `json:"lowestAvailable"`
	Ready  int `json:"ready"`
	// Deleted counts those that Karpenter deleted without an eviction, and so past any PDB.
	Evicted int `json:"evicted"`
	Deleted int `json:"deleted"`
	// Outages counts the times that Karpenter, or a change of manifests, took its last available pod.
	Outages int `json:"outages,omitempty"`
	// Lost says why pods that ran when the phase began will never come back.
	Lost string `json:"lost,omitempty"`
	// LongestPending includes the pods that are still Pending at the end. Why is what Karpenter says of one of those.
	LongestPending float64 `json:"longestPendingSeconds"`
	Pending        int     `json:"pending"`
	Why            string  `json:"why,omitempty"`
}

func (s *State) fleet(prices map[string]aws.InstanceType) (fleet Fleet) {
	launched := lo.Filter(lo.Values(s.machines), func(m machine, _ int) bool { return m.InstanceType != "" && s.lasts(m) })
	for offering, nodes := range lo.CountValuesBy(launched, func(m machine) Offering { return m.Offering }) {
		share, t := Share{Offering: offering, Nodes: nodes}, prices[offering.InstanceType]
		switch offering.CapacityType {
		case karpv1.CapacityTypeOnDemand:
			share.HourlyCost = rounded(float64(nodes) * t.OnDemandPrice)
		case karpv1.CapacityTypeSpot:
			share.HourlyCost, share.Assumed = rounded(float64(nodes)*t.SpotPriceIn(offering.Zone)), t.SpotPrices[offering.Zone] == 0
		}
		fleet.Mix, fleet.Nodes = append(fleet.Mix, share), fleet.Nodes+nodes
	}
	slices.SortFunc(fleet.Mix, func(a, b Share) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.InstanceType, b.InstanceType), cmp.Compare(a.Zone, b.Zone), cmp.Compare(a.CapacityType, b.CapacityType))
	})
	fleet.HourlyCost = rounded(lo.SumBy(fleet.Mix, func(share Share) float64 { return share.HourlyCost }))
	return fleet
}

// Assumed reports whether some of its cost is at a spot price that nobody gave.
func (f Fleet) Assumed() bool {
	return slices.ContainsFunc(f.Mix, func(share Share) bool { return share.Assumed })
}

func rounded(dollars float64) float64 { return math.Round(dollars*1e4) / 1e4 }
