package rehearse

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan/plantest"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
)

// calmResult has three attempts at each drill on each side, in all of which nothing happens.
func calmResult(t *testing.T) *Result {
	t.Helper()
	p, err := plantest.Plan(t.Context(), providers.Named("aws"), plantest.Pool("general", "", ""))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	r := &Result{Provider: "aws", From: Release{Karpenter: "asked", Controller: "A"}, To: Release{Karpenter: "asked", Controller: "B"}, plan: p}
	calm := func() observe.Phase {
		fleet := observe.Fleet{Nodes: 4, HourlyCost: 1, Mix: []observe.Share{{Offering: observe.Offering{Pool: "general", CapacityType: "spot"}, Nodes: 4}}}
		return observe.Phase{Seconds: 30, Before: fleet, After: fleet, AtOnce: 1, Workloads: []observe.Workload{{Name: "web", Replicas: 2, Lowest: 2}}}
	}
	for _, drill := range trial.Drills() {
		for attempt := 1; attempt <= attempts; attempt++ {
			for _, side := range []Side{From, To} {
				r.Trials = append(r.Trials, Trial{Side: side, Drill: drill, Attempt: attempt, ShowsUpgrade: drill == trial.ScaleDown, Folder: fmt.Sprint(drill, "/", side, "-", attempt), SetUp: calm(), Upgrade: calm(), Drilled: calm()})
			}
		}
	}
	return r
}

func TestVerdicts(t *testing.T) {
	var (
		onTo    = func(t *Trial) bool { return t.Side == To }
		onFrom  = func(t *Trial) bool { return t.Side == From }
		onBoth  = func(*Trial) bool { return true }
		once    = func(t *Trial) bool { return t.Folder == "drift/to-1" }
		drifts  = func(t *Trial) bool { return t.Side == To && t.Drill == trial.Drift }
		pending = func(t *Trial) { t.Drilled.Workloads[0].Pending = 1 }
		blocked = func(t *Trial) {
			t.Drilled.Blocked = []observe.BlockedNode{{Node: t.Folder, From: observe.Draining, Blocker: observe.Blocker{By: observe.ByPDB, Name: "PDB x"}}}
		}
		removed = func(reason string) func(*Trial) {
			return func(t *Trial) {
				t.Upgrade.Removed = []observe.Removal{{Offering: observe.Offering{Pool: "general"}, Reason: reason}}
			}
		}
		endless = func(t *Trial) { t.Drilled.Unsettled, t.Drilled.Endless = "it goes on", true }
	)
	for name, c := range map[string]struct {
		where   func(*Trial) bool
		change  func(*Trial)
		verdict Verdict
		text    string
	}{
		"calm":                          {onBoth, func(*Trial) {}, Same, "Verdict: no difference between A and B\n"},
		"the upgrade drifts nodes":      {onTo, removed(observe.Drifted), Worse, "worse, in upgrade: nodes of NodePool general removed as Drifted: 0 on A, 1 on B"},
		"so does a restart":             {onBoth, removed(observe.Drifted), Same, "1 Drifted"},
		"the upgrade consolidates":      {onTo, removed(observe.Underutilized), Different, "changed, in upgrade"},
		"pods stay pending":             {drifts, pending, Worse, "worse, in drift: pods of web left pending: 0 on A, 1 on B"},
		"they did before":               {onFrom, pending, Different, "better, in drift"},
		"they do in one trial":          {once, pending, Same, "Seen in some trials only"},
		"a workload loses all its pods": {drifts, func(t *Trial) { t.Drilled.Workloads[0].Outages = 1 }, Worse, "worse, in drift: times that web lost all its pods: 0 on A, 1 on B"},
		"it does on both":               {onBoth, func(t *Trial) { t.Drilled.Workloads[0].Outages = 1 }, Same, "on both, no pod is available for a while of web"},
		"spot has no price":             {onBoth, func(t *Trial) { t.Upgrade.Assumed = true }, Same, "a month, and $0 without the upgrade (us-east-1 list prices, spot assumed at 70%)"},
		"a new blocker":                 {drifts, blocked, Worse, "nodes kept from draining by PDB x"},
		"an old blocker":                {onBoth, blocked, Same, "on both, nodes are blocked by PDB x"},
		"a dearer fleet":                {drifts, func(t *Trial) { t.Drilled.After.HourlyCost = 1.2 }, Worse, "1 on A, 1.2 on B"},
		"a slightly dearer fleet":       {drifts, func(t *Trial) { t.Drilled.After.HourlyCost = 1.05 }, Same, "$1.00 -> $1.05"},
		"a free fleet begins to cost":   {onTo, func(t *Trial) { t.Upgrade.Before.HourlyCost = 0 }, Worse, "worse, in upgrade: hourly cost afterwards, in dollars: 0 on A, 1 on B"},
		"drift goes unnoticed":          {drifts, func(t *Trial) { t.Drilled.Stayed = 4 }, Worse, "nodes not replaced: 0 on A, 4 on B"},
		"all nodes at once":             {drifts, func(t *Trial) { t.Drilled.AtOnce = 4 }, Worse, "nodes going at once: 1 on A, 4 on B"},
		"one more at once":              {drifts, func(t *Trial) { t.Drilled.AtOnce = 2 }, Same, "at once"},
		"replacements never end":        {drifts, endless, Worse, "worse, in drift: replacing nodes without end: 0 on A, 1 on B"},
		"they never did":                {onBoth, endless, Inconclusive, "no verdict, as expire/from-1 did not settle: it goes on"},
		"a trial broke":                 {once, func(t *Trial) { t.Error = "etcd died" }, Inconclusive, "drift/to-1 broke\n  etcd died"},
		"a trial ran out of time":       {once, func(t *Trial) { t.Drilled.Unsettled = "a is draining" }, Inconclusive, "a is draining; a longer --timeout may do"},
		"the set-up ran out of time": {onBoth, func(t *Trial) {
			t.SetUp.Unsettled, t.Upgrade, t.Drilled = "a is starting", observe.Phase{}, observe.Phase{}
		}, Inconclusive, "a is starting"},
		"no node was ever launched":   {onBoth, func(t *Trial) { t.SetUp.After = observe.Fleet{} }, NothingRan, "NodePool general got no node"},
		"a name with control symbols": {onBoth, func(t *Trial) { t.Drilled.Workloads[0] = observe.Workload{Name: "a\x1b[2Jb", Evicted: 1} }, Same, "[2Jb"},
	} {
		t.Run(name, func(t *testing.T) {
			r, g := calmResult(t), NewWithT(t)
			for i := range r.Trials {
				if c.where(&r.Trials[i]) {
					c.change(&r.Trials[i])
				}
			}
			r.judge()
			g.Expect(r.Text()).To(And(ContainSubstring("%s", c.text), Not(ContainSubstring("\x1b"))))
			g.Expect(r.Verdict).To(Equal(c.verdict))
		})
	}
}

func TestARefusalByOneReleaseDecides(t *testing.T) {
	for verdict, by := range map[Verdict][]Side{Worse: {To}, Different: {From}, Same: {From, To}} {
		t.Run(string(verdict), func(t *testing.T) {
			r := calmResult(t)
			r.Refused = []Refusal{{plan.Note{Subject: plan.Subject{Object: "NodePool web"}}, by}}
			r.judge()
			NewWithT(t).Expect(r).To(And(HaveField("Verdict", verdict), HaveField("Text()", MatchRegexp("(?s)Verdict.*NodePool web"))))
		})
	}
}

func TestTheVerdictSaysWhatItDoesNotSpeakFor(t *testing.T) {
	r := calmResult(t)
	r.NotRehearsed, r.Departures = []plan.Note{{Subject: plan.Subject{Object: "Kafka shop/bus"}, Text: "why"}}, []string{"NodeClaim a did not start"}
	r.judge()
	NewWithT(t).Expect(r.Text()).To(MatchRegexp(
		"(?s)^Verdict: no difference between A and B, but 1 workload was not rehearsed and the start departs from the export\n.*Kafka shop/bus: why.*a did not start.*Drill: .*What ran"))
}

func TestAChangeMayMeanToReplaceNodes(t *testing.T) {
	r := calmResult(t)
	r.changed = r.plan
	for i := range r.Trials {
		if r.Trials[i].Side == To {
			r.Trials[i].Upgrade.Removed, r.Trials[i].Upgrade.Took = []observe.Removal{{Reason: observe.Drifted}}, 5400
			r.Trials[i].Upgrade.Workloads[0].Evicted = 2
		}
	}
	r.judge()
	NewWithT(t).Expect(r).To(And(HaveField("Verdict", Different), HaveField("Answers", ContainElement("the change removes 1 node of a fleet of 4 within 1h30m, and evicts 2 pods, of web"))))
}

func TestControllersFollowTheManifests(t *testing.T) {
	for _, c := range []struct {
		from, to string
		asked    string
		needsAWS bool
		want     string
	}{
		{"1.14.3", "1.15.2", "", true, "aws v1.14.3 v1.15.2"},
		{"1.14", "v1.15", "", true, "aws v1.14.4 v1.15.0"},
		{"1.9", "1.13", "", true, "aws v1.9.4 v1.13.1"},
		{"1.13", "1.14", "", false, "kwok v1.13.0 v1.14.3"},
		{"1.14.3", "1.15.2", "", false, "kwok v1.14.3 v1.15.2"},
		{"1.14.4", "1.15.0", "", true, "aws v1.14.4 v1.15.0"},
		{"1.14.3", "1.15.2", "kwok", true, "kwok v1.14.3 v1.15.2"},
		{"1.5.5", "1.6.4", "", true, "kwok v1.5.5 v1.6.4"},
		{"1.5.5", "1.6.2", "", true, "kwok v1.5.5 v1.6.1"},
		{"1.5.5", "1.6.2", "kwok", true, "kwok v1.5.5 v1.6.2"},
		{"1.5.5", "1.6.4", "aws", true, "aws v1.5.5 v1.6.4"},
		{"1.0", "1.6", "", true, "aws v1.0.8 v1.6.2"},
		{"1.15.0", "1.15.2", "", true, "aws v1.15.0 v1.15.2"},
	} {
		t.Run(c.from+" to "+c.to+" gives "+c.want, func(t *testing.T) {
			from, to, err := chooseControllers(lo.Must(ParseRelease(c.from)), lo.Must(ParseRelease(c.to)), c.asked, c.needsAWS)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprint(from.Provider.Name(), " ", from.Version, " ", to.Version)
			}
			NewWithT(t).Expect(got).To(ContainSubstring(c.want))
		})
	}
}

func TestAWorkloadWhosePodsAreNeverMadeWasNotRehearsed(t *testing.T) {
	r := calmResult(t)
	r.plan.Workloads = []*plan.Workload{{Object: plan.Object{Subject: plan.Subject{Object: "web"}}}}
	r.judge()
	NewWithT(t).Expect(r.Summary).To(HaveSuffix("but 1 workload was not rehearsed"))
}

func TestInADurationTheLossOfAnOnlyPodHidesNoOutage(t *testing.T) {
	r := calmResult(t)
	for i := range r.Trials {
		if each := &r.Trials[i]; each.Drill == trial.Drift {
			each.Drill, each.Drilled.Workloads[0].Outages = trial.Pass, lo.Ternary(each.Side == To, 1, 0)
			each.Drilled.Workloads = append(each.Drilled.Workloads, observe.Workload{Name: "single", Replicas: 1, Outages: 1})
		}
	}
	r.judge()
	NewWithT(t).Expect(r.Differences).To(ConsistOf(And(HaveField("What", "times that a workload lost all its pods"), HaveField("Effect", ForWorse))))
}
