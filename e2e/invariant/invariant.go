// Package invariant judges a whole history against what Karpenter must never do, whatever the spec was about.
// docs/invariants.md states each invariant, with its exemptions.
package invariant

import (
	"fmt"
	"slices"
	"strings"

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
)

// The rules that make up [Conditions].
const (
	KnownTypes        = Conditions + "/known-types"
	Explained         = Conditions + "/explained"
	EnumeratedReasons = Conditions + "/enumerated-reasons"
	NoContradiction   = Conditions + "/no-contradiction"
	Monotonic         = Conditions + "/monotonic"
)

var (
	invariants = []string{Budget, PDB, ReplacementFirst, Reservation, Leak, Conditions}
	rules      = []string{KnownTypes, Explained, EnumeratedReasons, NoContradiction, Monotonic}
)

// Violation is one breach of an invariant.
type Violation struct {
	// Invariant is the invariant's name or, for [Conditions], the rule's.
	Invariant string
	Subject   history.Ref
	// Expected and Observed complete "expected ..., but ...".
	Expected, Observed string
	// Breach is the record at which the invariant broke.
	Breach *history.Record
}

// Check returns the violations of all invariants, in the order in which they happened.
// The history of a checkout, or of a newer release, may rightly have condition types and reasons that no known release has.
func Check(h *history.History) []Violation {
	return slices.DeleteFunc(CheckOnly(h, invariants...), func(v Violation) bool {
		return (h.Release == "" || release.IsNewer(h.Release)) && (v.Invariant == KnownTypes || v.Invariant == EnumeratedReasons)
	})
}

// CheckOnly is [Check] for the named invariants and rules. It panics on any other name, which would pass for nothing.
func CheckOnly(h *history.History, names ...string) []Violation {
	for _, name := range names {
		if !slices.Contains(invariants, name) && !slices.Contains(rules, name) {
			panic(fmt.Sprintf("there is no invariant %q; valid choices: %s", name, strings.Join(slices.Concat(invariants, rules), ", ")))
		}
	}
	return slices.DeleteFunc(replay(h).violations(), func(v Violation) bool {
		invariant, _, _ := strings.Cut(v.Invariant, "/")
		return !slices.Contains(names, v.Invariant) && !slices.Contains(names, invariant)
	})
}
