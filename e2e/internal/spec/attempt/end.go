package attempt

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
)

// Ending is what an attempt knows once its spec has returned.
type Ending struct {
	History  *history.History
	Subjects []history.Ref
	// Cause is what the Scenario ended the spec with, if it did.
	Cause error
	// Review has an InfraError too if a component died or hung, or the history has a gap.
	cluster.Review
	// Crash is set if Karpenter ended by itself while all else worked.
	Crash *health.CrashError
	// Stall names a component that was silent for so long that no failure can be blamed on Karpenter.
	Stall error
	// ClockJump is how far the time of day moved apart from the time that passed, as it does when a laptop sleeps.
	ClockJump time.Duration
}

// End completes the history, and checks that it is valid. Only a spec that has run
// to its end is torn down: the state of any other is evidence.
func (a *Attempt) End(ctx context.Context, completed bool) Ending {
	infraErr := a.finish(ctx, completed)
	report := a.StopWatching(ctx)
	if report.Crash != nil {
		// The crash has cut the rest short.
		_, infraErr = a.Recorder.Sync(ctx)
	}
	infraErr = cmp.Or(infraErr, a.notePanics(ctx))
	if a.Isolation.Shared() {
		// No reset by force follows there, so a finalizer that the spec left would keep its object permanently.
		removing, done := context.WithTimeout(context.WithoutCancel(ctx), housekeepingTimeout)
		defer done()
		infraErr = cmp.Or(infraErr, a.removeFinalizers(removing))
	}
	h, now := a.StopRecording(), a.Clock.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	review := a.Isolation.Review(h)
	if infraErr != nil && report.Stall != nil {
		infraErr = fmt.Errorf("%w\nbesides: %w", report.Stall, infraErr)
	}
	review.InfraError = cmp.Or(report.Broken, infraErr, review.InfraError)
	return Ending{History: h, Subjects: a.subjects, Cause: a.cause, Review: review, Crash: report.Crash, Stall: report.Stall, ClockJump: cluster.ClockJump(h.Start, now)}
}

func (a *Attempt) finish(ctx context.Context, completed bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.Alive(), cancel)()
	if err := a.catchUp(ctx); err != nil || !completed {
		return err
	}
	if err := a.tearDown(ctx); err != nil {
		return fmt.Errorf("tearing the spec down: %w", err)
	}
	return nil
}
