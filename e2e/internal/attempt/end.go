package attempt

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/capability"
)

// Ending is what an attempt knows once its spec has returned.
type Ending struct {
	History  *history.History
	Subjects []history.Ref
	// Cause is what the Scenario ended the spec with, if it did.
	Cause error
	// Unsound says why no verdict can be given: a component died, or the history has a gap.
	Unsound error
	// Excuse says why a failure would not be Karpenter's.
	Excuse error
	// ClockJump is how far the time of day moved apart from the time that passed, as it does when a laptop sleeps.
	ClockJump time.Duration
}

// End completes the history, and checks that it can bear a verdict. Only a spec that has run
// to its end is torn down: the state of any other is evidence.
func (a *Attempt) End(ctx context.Context, completed bool) Ending {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.Cluster.Alive(), cancel)()

	unsound := a.catchUp(ctx)
	if unsound == nil && completed {
		if err := a.tearDown(ctx); err != nil {
			unsound = fmt.Errorf("tearing the spec down: %w", err)
		}
	}
	if a.Terms.Shared() {
		// No reset by force follows there, so a finalizer that the spec left would keep its object for good.
		lifting, done := context.WithTimeout(context.WithoutCancel(ctx), housekeepingTimeout)
		defer done()
		unsound = cmp.Or(unsound, a.liftHolds(lifting))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	h, now := a.Recorder.Stop(), time.Now()
	a.ended = true
	doubt, excuse := a.Terms.Review(h)
	return Ending{
		History: h, Subjects: a.subjects, Cause: a.cause, Unsound: Diagnose(a.Cluster, cmp.Or(unsound, doubt)), Excuse: excuse,
		ClockJump: ClockJump(h.Start, now),
	}
}

// catchUp brings the history up to the spec's end, with a last scrape.
func (a *Attempt) catchUp(ctx context.Context) error {
	if _, err := a.Recorder.Sync(ctx); err != nil || a.isKarpenterStopped() || !a.Lacks.Has(capability.Metrics) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, housekeepingTimeout)
	defer cancel()
	metrics, err := a.Cluster.KarpenterMetrics(ctx)
	if err == nil {
		a.Recorder.Add(history.Record{Time: time.Now(), Metrics: string(a.Terms.Publishable(metrics))})
	}
	return err
}

// Diagnose returns the death of a component if there was one, and otherwise err, which is likely just its echo.
func Diagnose(cluster interface{ Alive() context.Context }, err error) error {
	if err != nil {
		// A connection breaks a moment before its process is seen to have ended.
		select {
		case <-cluster.Alive().Done():
		case <-time.After(time.Second):
		}
	}
	if death := context.Cause(cluster.Alive()); death != nil {
		return death
	}
	return err
}

// ClockJump is how far the wall clock has parted from the monotonic one between two readings.
func ClockJump(start, now time.Time) time.Duration {
	return (now.Round(0).Sub(start.Round(0)) - now.Sub(start)).Abs()
}
