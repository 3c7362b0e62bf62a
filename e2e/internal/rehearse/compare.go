package rehearse

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
)

// Effect is what a difference means for the user.
type Effect string

// The effects.
const (
	ForWorse  Effect = "worse"
	ForBetter Effect = "better"
	Changed   Effect = "changed"
)

// The phases in which a difference can show, besides the drills.
const (
	applyPhase   = "apply"
	upgradePhase = "upgrade"
)

// leastCostChange is the share by which two fleets' costs must differ, however alike the starting fleets were.
const leastCostChange = 0.1

// Difference is something that the two releases did unlike each other.
type Difference struct {
	Phase  string `json:"phase"`
	What   string `json:"what"`
	Effect Effect `json:"effect"`
	// From and To have a value for each trial of that side.
	From []float64 `json:"from"`
	To   []float64 `json:"to"`

	// chancy says that it depends on which pods share a node, and priced that it is a cost.
	chancy, priced bool
}

// attempts is how many trials on each side must show it. A duration is long, so it is repeated only to be sure of a harm.
func (d Difference) attempts() int {
	if d.Phase == string(trial.Pass) {
		return lo.Ternary(d.Effect == ForWorse, attempts, 1)
	}
	return lo.Ternary(d.chancy, attemptsForChance, attempts)
}

func (d Difference) shownBy(t Trial) bool {
	return lo.Ternary(d.Phase == upgradePhase, t.ShowsUpgrade, d.Phase == string(t.Drill))
}

// gauge is something to count in a phase, and how to tell a difference in it from chance.
type gauge struct {
	what string
	// rise and fall are the effects of the second release having more, and less.
	rise, fall Effect
	rule       rule
}

// rule says when two values are apart. Which pod lands on which node is chance, so most counts matter only by being zero or not.
type rule int

const (
	presence rule = iota
	// luck is presence, for what chance alone may bring about on one side several times running.
	luck
	anyAmount
	doubling
	share
)

func (r rule) apart(low, high, tolerance float64) bool {
	switch r {
	case presence, luck:
		return low == 0 && high > 0
	case doubling:
		return high > 2*low && high >= low+2
	case share:
		return high > low*(1+tolerance)
	case anyAmount:
	}
	return high > low
}

type readings map[gauge]float64

func (r readings) harm(count int, format string, args ...any) {
	r[gauge{fmt.Sprintf(format, args...), ForWorse, ForBetter, presence}] += float64(count)
}

// troubles reads what is bad in any phase.
func troubles(phase observe.Phase) readings {
	r := readings{}
	for _, blocked := range phase.Blocked {
		// Karpenter's own words name nodes and pods, and whether a node has anything to gain from consolidation is chance.
		if blocked.By != observe.ByOther || blocked.From != observe.Consolidated {
			r.harm(1, "nodes kept from %s by %s", blocked.From, lo.Ternary(blocked.By == observe.ByOther, "another cause in NodePool "+blocked.Pool, blocked.Name))
		}
	}
	for _, unready := range phase.Unready {
		r.harm(1, "%s not ready", unready.Object)
	}
	for _, w := range phase.Workloads {
		r.harm(w.Pending, "pods of %s left pending", w.Name)
		r.harm(w.Deleted, "pods of %s deleted without an eviction", w.Name)
		r.harm(lo.Ternary(w.Lost != "", w.Replicas, 0), "pods of %s permanently lost", w.Name)
		if w.Lost == "" && !isPlaceholder(w) {
			r[gauge{fmt.Sprintf("times that %s lost all its pods", w.Name), ForWorse, ForBetter, luck}] = float64(w.Outages)
		}
	}
	return r
}

func isPlaceholder(w observe.Workload) bool { return strings.Contains(w.Name, " "+plan.Namespace+"/") }

func evictions(phase observe.Phase) int {
	return lo.SumBy(phase.Workloads, func(w observe.Workload) int { return w.Evicted + w.Deleted })
}

func spent(phase observe.Phase) float64 { return math.Round(1e4*lo.Sum(lo.Values(phase.Spent))) / 1e4 }

// readUpgrade takes it that a change of manifests may mean to replace nodes, which an upgrade does not.
func readUpgrade(t Trial, meant bool) readings {
	r, phase := troubles(t.Upgrade), t.Upgrade
	for _, removal := range phase.Removed {
		g := gauge{fmt.Sprintf("nodes of NodePool %s removed as %s", removal.Pool, reasonOf(removal)), ForWorse, Changed, anyAmount}
		if meant {
			g.rise = Changed
		}
		// Consolidation is judged by what it does to the cost.
		if removal.Reason == observe.Empty || removal.Reason == observe.Underutilized {
			g.rise, g.rule = Changed, presence
		}
		r[g]++
	}
	if before := phase.Before.HourlyCost; before > 0 {
		r[gauge{"hourly cost, in percent of that before", ForWorse, ForBetter, share}] = math.Round(100 * phase.After.HourlyCost / before)
	} else {
		r[gauge{"hourly cost afterwards, in dollars", ForWorse, ForBetter, share}] = phase.After.HourlyCost
	}
	return r
}

func readDrill(t Trial) readings {
	r, phase := troubles(t.Drilled), t.Drilled
	if t.Drill == trial.Pass {
		// Which workload it hits is chance, and a duration is too long to repeat until that is ruled out.
		maps.DeleteFunc(r, func(g gauge, _ float64) bool { return g.rule == luck })
		for _, w := range phase.Workloads {
			r.harm(lo.Ternary(isPlaceholder(w), 0, w.Outages), "times that a workload lost %s", lo.Ternary(w.Replicas > 1, "all its pods", "its only pod"))
		}
		r[gauge{"cost, in dollars", ForWorse, ForBetter, share}] = spent(phase)
		r[gauge{"pods evicted", ForWorse, ForBetter, doubling}] = float64(evictions(phase))
		return r
	}
	// The expiry drill ends before the fleet is consolidated.
	if t.Drill != trial.Expire {
		r[gauge{"hourly cost afterwards, in dollars", ForWorse, ForBetter, share}] = phase.After.HourlyCost
	}
	for capacityType, nodes := range phase.After.Count(func(o observe.Offering) string { return o.CapacityType }) {
		r[gauge{capacityType + " nodes afterwards", Changed, Changed, presence}] = float64(nodes)
	}
	if t.Drill != trial.ScaleDown {
		r[gauge{"nodes going at once", ForWorse, Changed, doubling}] = float64(phase.AtOnce)
		r[gauge{"nodes not replaced", ForWorse, Changed, presence}] = float64(phase.Stayed)
	}
	return r
}

// compare returns what sets every trial of one side apart from every trial of the other, and what does so only for some.
func compare(phase string, trials []Trial, read func(Trial) readings, tolerance float64) (differences, unconfirmed []Difference) {
	bySide := map[Side][]readings{}
	gauges := readings{}
	for _, t := range trials {
		r := read(t)
		bySide[t.Side] = append(bySide[t.Side], r)
		maps.Copy(gauges, r)
	}
	if len(bySide) < 2 {
		return nil, nil
	}
	for _, g := range slices.SortedFunc(maps.Keys(gauges), func(a, b gauge) int { return cmp.Compare(a.what, b.what) }) {
		values := func(side Side) []float64 {
			return lo.Map(bySide[side], func(r readings, _ int) float64 { return r[g] })
		}
		d := Difference{Phase: phase, What: g.what, Effect: g.rise, From: values(From), To: values(To), chancy: g.rule == luck, priced: g.rule == share}
		switch {
		case g.rule.apart(slices.Max(d.From), slices.Min(d.To), tolerance):
			differences = append(differences, d)
		case g.rule.apart(slices.Max(d.To), slices.Min(d.From), tolerance):
			d.Effect = g.fall
			differences = append(differences, d)
		case g.rule.apart(slices.Max(d.From), slices.Max(d.To), tolerance) && g.rise == ForWorse:
			unconfirmed = append(unconfirmed, d)
		}
	}
	return differences, unconfirmed
}

// compareTrials leaves out the trials that broke, and the phases that ran out of time or were never reached.
func (r *Result) compareTrials() (differences, unconfirmed []Difference) {
	trials := lo.Filter(r.Trials, func(t Trial, _ int) bool { return t.Error == "" && t.SetUp.Unsettled == "" })
	add := func(name string, trials []Trial, phase func(Trial) observe.Phase, read func(Trial) readings, tolerance float64) {
		settled := lo.Filter(trials, func(t Trial, _ int) bool { return phase(t).Unsettled == "" })
		found, doubtful := compare(name, settled, read, tolerance)
		ended := lo.Filter(trials, func(t Trial, _ int) bool { return phase(t).Unsettled == "" || phase(t).Endless })
		endless, _ := compare(name, ended, func(t Trial) readings {
			return readings{gauge{"replacing nodes without end", ForWorse, ForBetter, presence}: lo.Ternary(phase(t).Endless, 1.0, 0)}
		}, 0)
		differences, unconfirmed = slices.Concat(differences, found, endless), append(unconfirmed, doubtful...)
	}
	byDrill := lo.GroupBy(trials, func(t Trial) trial.Drill { return t.Drill })
	add(upgradePhase, lo.Filter(trials, func(t Trial, _ int) bool { return t.ShowsUpgrade }),
		func(t Trial) observe.Phase { return t.Upgrade }, func(t Trial) readings { return readUpgrade(t, r.changed != nil) }, leastCostChange)
	// It is no luck that a side which removes no node keeps its pods.
	if lo.EveryBy(r.phases(From, trial.None), func(p observe.Phase) bool { return len(p.Removed) == 0 }) {
		for i := range differences {
			differences[i].chancy = false
		}
	}
	for _, drill := range append(trial.Drills(), trial.Pass) {
		drilled := lo.Filter(byDrill[drill], func(t Trial, _ int) bool { return t.Upgrade.Unsettled == "" })
		add(string(drill), drilled, func(t Trial) observe.Phase { return t.Drilled }, readDrill, costTolerance(drilled))
	}
	return differences, unconfirmed
}

// costTolerance is at least what chance did to the starting fleets, all of which the first release made.
func costTolerance(trials []Trial) float64 {
	costs := lo.Map(trials, func(t Trial, _ int) float64 { return t.SetUp.After.HourlyCost })
	if lo.Min(costs) == 0 {
		return leastCostChange
	}
	return leastCostChange + lo.Max(costs)/lo.Min(costs) - 1
}

func reasonOf(removal observe.Removal) string {
	if removal.Cause == "" {
		return removal.Reason
	}
	return fmt.Sprintf("%s (%s)", removal.Reason, removal.Cause)
}
