package e2e

import (
	"context"
	"fmt"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
)

// Now returns the cluster's time.
func (s *Scenario) Now() time.Time { return s.attempt.Clock.Now() }

// OnVirtualClock reports whether waiting is cheap, for a spec that takes a short cut on the real clock.
func (s *Scenario) OnVirtualClock() bool { return s.attempt.Clock != nil }

// Advance lets so much time pass, and returns a mark for its end. On the real clock it sleeps.
// That nothing happened meanwhile proves little: see [Scenario.Never].
func (s *Scenario) Advance(ctx context.Context, by time.Duration) history.Mark {
	ginkgo.GinkgoHelper()
	if by < 0 {
		s.must(mistake(fmt.Sprintf("it asked for %s to pass, and time cannot go back", by)))
	}
	s.attempt.NoteSteps()
	s.must(s.attempt.Clock.Sleep(ctx, by))
	return s.now(ctx, fmt.Sprintf("the end of a wait of %s", by.Round(time.Second)))
}

// RequireSetUpBy ends the spec as errored if this time has passed. It is for a set-up
// that must be done before one of Karpenter's timers fires, which a starved machine may not manage on the real clock.
func (s *Scenario) RequireSetUpBy(deadline time.Time) {
	ginkgo.GinkgoHelper()
	if late := s.Now().Sub(deadline); late > 0 {
		s.must(fmt.Errorf("the spec's set-up ended %s too late for what it is to show; if the machine is busy, lower -p", late.Round(time.Millisecond)))
	}
}
