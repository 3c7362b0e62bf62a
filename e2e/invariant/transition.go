package invariant

import (
	"fmt"
	"slices"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
)

// judgeTransition wants a rewritten condition to follow from the version that its writer had read.
func (r *run) judgeTransition(ref history.Ref, recent []status, now status, c condition) {
	if c.ObservedGeneration > now.generation {
		r.report(r.at, Monotonic, ref, fmt.Sprintf("to have no observedGeneration on %s beyond its own generation", c.Type),
			fmt.Sprintf("it was %d at generation %d", c.ObservedGeneration, now.generation))
		return
	}
	if len(recent) == 0 {
		return
	}
	expected, observed := r.invalidTransition(ref.Kind, recent[len(recent)-1], c)
	if expected == "" {
		return
	}
	// A NodePool's conditions are written under an optimistic lock. Three of a NodeClaim's writers take none, and replace the whole list.
	if ref.Kind == "NodeClaim" {
		for _, cached := range recent[:len(recent)-1] {
			if expected, _ := r.invalidTransition(ref.Kind, cached, c); expected == "" {
				return
			}
		}
	}
	r.report(r.at, Monotonic, ref, expected, observed)
}

// invalidTransition says why a condition cannot have been derived from a status, if it cannot.
func (r *run) invalidTransition(kind string, from status, c condition) (expected, observed string) {
	old := from.conditions.get(c.Type)
	present := old.Type != ""
	if !present {
		old = from.removed.get(c.Type)
	}
	times := func() string {
		return fmt.Sprintf("it went from %s with %s to %s with %s",
			old.LastTransitionTime.UTC().Format(time.RFC3339), old, c.LastTransitionTime.UTC().Format(time.RFC3339), c)
	}
	// With a new generation, Ready can pass through Unknown between two writes.
	mayHaveFlipped := c.Type == ready && c.ObservedGeneration != old.ObservedGeneration
	// A reconcile of an outdated NodeClaim takes the steps of its launch again, and may wait on the cloud for any length of time.
	mayHaveRepeated := kind == "NodeClaim" && (c.Type == ready || slices.Contains(dependencies[kind], c.Type))
	switch {
	case present && c == old:
	case c.LastTransitionTime.Before(old.LastTransitionTime):
		return fmt.Sprintf("never to have the lastTransitionTime of %s go back", c.Type), times()
	case c.ObservedGeneration == 0 && !r.generational:
		// After a rollback to 1.0, which reports none.
	case c.ObservedGeneration < old.ObservedGeneration:
		return fmt.Sprintf("never to have the observedGeneration of %s go back", c.Type),
			fmt.Sprintf("it went from %d to %d", old.ObservedGeneration, c.ObservedGeneration)
	case !r.generational:
	case c.ObservedGeneration < from.generation:
		return fmt.Sprintf("to have %s written with its generation as the observedGeneration", c.Type),
			fmt.Sprintf("%s was written with observedGeneration %d at generation %d", c, c.ObservedGeneration, from.generation)
	case present && c.Status == old.Status && !c.LastTransitionTime.Equal(old.LastTransitionTime) && !mayHaveFlipped && !mayHaveRepeated:
		return fmt.Sprintf("to have the lastTransitionTime of %s move only with its status", c.Type), times()
	}
	return "", ""
}
