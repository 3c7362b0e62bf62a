package rehearse

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const schemaVersion = 1

// Verdict is the answer of a rehearsal.
type Verdict string

// The verdicts.
const (
	Same Verdict = "same"
	// Different has differences, and none of them is for the worse.
	Different Verdict = "different"
	Worse     Verdict = "worse"
	// Crashed says that a controller, of either release, panicked or exited by itself.
	Crashed Verdict = "crashed"
	// NothingRan says that no pool got a node, so nothing can be said.
	NothingRan Verdict = "nothing-ran"
	// Inconclusive says that a trial broke, or did not settle.
	Inconclusive Verdict = "inconclusive"
)

// Side is one of the two releases.
type Side string

// The sides, named after their flags.
const (
	From Side = "from"
	To   Side = "to"
)

// Result is the content of rehearsal.json. Fields may be added, but none is removed or changed.
type Result struct {
	WrittenBy     string  `json:"writtenBy"`
	SchemaVersion int     `json:"schemaVersion"`
	Verdict       Verdict `json:"verdict"`
	// Summary is the verdict in a sentence, and Remarks what is wrong on both releases.
	Summary string   `json:"summary"`
	Remarks []string `json:"remarks,omitempty"`
	// Answers are the main figures, in sentences.
	Answers []string `json:"answers,omitempty"`
	// NotRehearsed and Departures qualify the verdict: workloads that did not run, and how the start differs from the export.
	NotRehearsed []plan.Note `json:"notRehearsed,omitempty"`
	Departures   []string    `json:"departures,omitempty"`
	// Changes is how the manifests of --to-files differ.
	Changes    []string      `json:"changes,omitempty"`
	From       Release       `json:"from"`
	To         Release       `json:"to"`
	Provider   string        `json:"provider"`
	Kubernetes string        `json:"kubernetes"`
	Clock      results.Clock `json:"clock,omitempty"`
	At         time.Time     `json:"at"`
	// WallSeconds is real time, without that spent building. The phases' times are the cluster's.
	WallSeconds float64 `json:"wallSeconds"`
	// Differences showed in every trial that could show them, and Unconfirmed only in some.
	Differences []Difference `json:"differences"`
	Unconfirmed []Difference `json:"unconfirmed,omitempty"`
	Refused     []Refusal    `json:"refused"`
	// Findings are check's warnings and errors on the second release, but for refusals.
	Findings      []check.Finding `json:"findings"`
	Substitutions []plan.Note     `json:"substitutions"`
	LeftOut       []plan.Note     `json:"leftOut"`
	// Reserved is how many nodes the simulated reservations have room for.
	Reserved int     `json:"reserved,omitempty"`
	Trials   []Trial `json:"trials"`

	// changed is nil unless other manifests are applied on the side To.
	plan, changed *plan.Plan
}

// Release is one side's controller.
type Release struct {
	// Karpenter is what was asked for. Controller is the provider's release that was run for it, and Core the one in that.
	Karpenter  string            `json:"karpenter"`
	Controller string            `json:"controller"`
	Core       string            `json:"core,omitempty"`
	Settings   map[string]string `json:"settings,omitempty"`
}

// Refusal is an object that a release does not store.
type Refusal struct {
	plan.Note
	By []Side `json:"by"`
}

// Trial is one cluster's run. On the side From, the upgrade is a restart of the same release.
type Trial struct {
	Side  Side        `json:"side"`
	Drill trial.Drill `json:"drill"`
	// Attempt counts from 1. Later ones are made to confirm a difference.
	Attempt int `json:"attempt"`
	// ShowsUpgrade says that the upgrade is judged by it.
	ShowsUpgrade bool `json:"showsUpgrade,omitempty"`
	// Folder holds the evidence, and is relative to rehearsal.json.
	Folder string `json:"folder"`
	// Error says why the trial has no phases. It also has none after one that did not settle.
	Error string `json:"error,omitempty"`
	// Crashed is the version of a controller that panicked, or exited by itself. Error then has its last words.
	Crashed string        `json:"crashed,omitempty"`
	SetUp   observe.Phase `json:"setUp,omitzero"`
	Upgrade observe.Phase `json:"upgrade,omitzero"`
	Drilled observe.Phase `json:"drilled,omitzero"`

	// seconds is the real time that it took.
	seconds float64
	// stopped says that its Error is only that another trial broke.
	stopped bool
}

// doubt says why the trial gives no verdict. It is empty if it ran to its end.
func (t Trial) doubt() string {
	if t.Error != "" {
		return "broke: " + text.Line(t.Error, lineWidth/4)
	}
	for _, phase := range []observe.Phase{t.SetUp, t.Upgrade, t.Drilled} {
		if phase.Unsettled != "" {
			return "did not settle: " + phase.Unsettled + lo.Ternary(phase.Endless, "", "; a longer --timeout may do")
		}
	}
	return ""
}

// phaseOf returns what a trial shows of a drill, or with [trial.None] of the upgrade.
func (t Trial) phaseOf(drill trial.Drill) (_ observe.Phase, shown bool) {
	phase := lo.Ternary(drill == trial.None, t.Upgrade, t.Drilled)
	return phase, phase.Seconds > 0 && lo.Ternary(drill == trial.None, t.ShowsUpgrade, t.Drill == drill)
}

// phases returns that of each attempt on a side.
func (r *Result) phases(side Side, drill trial.Drill) []observe.Phase {
	return lo.FilterMap(r.Trials, func(t Trial, _ int) (observe.Phase, bool) {
		phase, shown := t.phaseOf(drill)
		return phase, shown && t.Side == side
	})
}

func (r *Result) planOf(side Side) *plan.Plan {
	return cmp.Or(lo.Ternary(side == To, r.changed, nil), r.plan)
}

func (r *Result) marshal() ([]byte, error) {
	content, err := json.MarshalIndent(r, "", "  ")
	return append(content, '\n'), err
}
