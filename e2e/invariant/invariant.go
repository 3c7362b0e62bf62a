// Package invariant judges a whole history against what Karpenter must never do, whatever the spec was about.
// docs/invariants.md states each invariant, with its exemptions.
package invariant

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// The invariants.
const (
	Budget           = "budget"
	PDB              = "pdb"
	ReplacementFirst = "replacement-first"
	Reservation      = "reservation"
	Leak             = "leak"
	Conditions       = "conditions"
	Controller       = "controller"
	Metrics          = "metrics"
	Plans            = "plans"
	Progress         = "progress"
	Waste            = "waste"
)

// The rules that make up [Conditions].
const (
	KnownTypes        = Conditions + "/known-types"
	Explained         = Conditions + "/explained"
	EnumeratedReasons = Conditions + "/enumerated-reasons"
	NoContradiction   = Conditions + "/no-contradiction"
	Monotonic         = Conditions + "/monotonic"
)

// The rules that make up [Controller], [Metrics], [Plans] and [Waste].
const (
	NoPanic = Controller + "/no-panic"
	NoSpin  = Controller + "/no-spin"

	NotNegative   = Metrics + "/not-negative"
	CountersRise  = Metrics + "/counters-rise"
	NoStaleSeries = Metrics + "/no-stale-series"
	GaugesAgree   = Metrics + "/gauges-agree"

	Fits          = Plans + "/fits"
	Scheduled     = Plans + "/scheduled"
	LivePool      = Plans + "/live-pool"
	ValidRequests = Plans + "/valid-requests"

	Cheaper          = Waste + "/cheaper"
	NotUndone        = Waste + "/not-undone"
	BoundedLaunches  = Waste + "/bounded-launches"
	BoundedEvictions = Waste + "/bounded-evictions"
)

var invariants = []string{Budget, PDB, ReplacementFirst, Reservation, Leak, Conditions, Controller, Metrics, Plans, Progress, Waste}

// Rules lists the names that a [Violation] can have.
func Rules() []string {
	return []string{
		Budget, PDB, ReplacementFirst, Reservation, Leak, KnownTypes, Explained, EnumeratedReasons, NoContradiction, Monotonic,
		NoPanic, NoSpin, NotNegative, CountersRise, NoStaleSeries, GaugesAgree, Fits, Scheduled, LivePool, ValidRequests,
		Progress, Cheaper, NotUndone, BoundedLaunches, BoundedEvictions,
	}
}

// Violation is one breach of an invariant.
type Violation struct {
	// Invariant is the invariant's name or, if it has several rules, the rule's.
	Invariant string
	Subject   history.Ref
	// Expected and Observed complete "expected ..., but ...".
	Expected, Observed string
	// Breach is the record at which the invariant broke.
	Breach *history.Record
}

// Check returns the violations of all invariants, in the order in which they happened. It leaves out those of a rule that the spec has waived,
// and those that are the release's known bugs.
// The history of a checkout, or of a newer release, may rightly have condition types and reasons that no known release has.
func Check(h *history.History) []Violation {
	r := replay(h)
	if h.Release == "" || release.IsNewer(h.Release) {
		r.waived.Insert(KnownTypes, EnumeratedReasons)
	}
	return slices.DeleteFunc(r.violations(), func(v Violation) bool { return r.waived.Has(v.Invariant) || isKnownBug(v, h.Releases()) })
}

// CheckOnly returns every violation of the named invariants and rules. It panics on any other name, which would pass for nothing.
func CheckOnly(h *history.History, names ...string) []Violation {
	for _, name := range names {
		if choices := lo.Union(invariants, Rules()); !slices.Contains(choices, name) {
			panic(fmt.Sprintf("there is no invariant %q; valid choices: %s", name, strings.Join(choices, ", ")))
		}
	}
	return slices.DeleteFunc(replay(h).violations(), func(v Violation) bool {
		invariant, _, _ := strings.Cut(v.Invariant, "/")
		return !slices.Contains(names, v.Invariant) && !slices.Contains(names, invariant)
	})
}
