package invariant

import (
	"slices"

	"github.com/plumbline/plumbline/e2e/history"
)

type run struct{ found []Violation }

func replay(h *history.History) *run { return &run{found: leaks(h.Records())} }

func (r *run) violations() []Violation {
	slices.SortStableFunc(r.found, func(a, b Violation) int { return a.Breach.Time.Compare(b.Breach.Time) })
	return r.found
}
