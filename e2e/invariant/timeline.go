package invariant

import "time"

// A history's lag is how old the facts behind an action may be when the recorder sees it. It covers the delay of Karpenter's
// caches, the few requests between a decision and its write, and the recorder's own delay. All are milliseconds on an idle
// machine and grow together on a busy one, so the slowest request in the history serves as their measure.
const (
	minLag = 10 * time.Second
	// minVirtualLag need only cover the CPU time of that work, and what a virtual clock creeps on by in a freeze of half a minute.
	minVirtualLag  = 2 * time.Second
	requestsPerLag = 5
)

// timeline holds the values that something has had lately.
type timeline[T any] struct {
	values []T
	// replaced says when each value but the last gave way to the next.
	replaced []time.Time
}

func (t *timeline[T]) set(now time.Time, value T) {
	if len(t.values) > 0 {
		t.replaced = append(t.replaced, now)
	}
	t.values = append(t.values, value)
}

// since returns the values that were in force after a moment, oldest first, and forgets the others.
func (t *timeline[T]) since(moment time.Time) []T {
	for len(t.replaced) > 0 && !t.replaced[0].After(moment) {
		t.values, t.replaced = t.values[1:], t.replaced[1:]
	}
	return t.values
}

// streak is when something last became true. It is zero while that is false.
type streak struct{ since time.Time }

func (s *streak) set(now time.Time, holds bool) {
	if !holds {
		s.since = time.Time{}
	} else if s.since.IsZero() {
		s.since = now
	}
}

func (s streak) holds() bool { return !s.since.IsZero() }

func (s streak) heldSince(moment time.Time) bool { return s.holds() && !s.since.After(moment) }
