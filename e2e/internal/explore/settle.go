package explore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

const (
	lookInterval = time.Second
	// quietFor outlasts a nomination, a pass and a validation, so that a disruption that was due has begun.
	quietFor = 50 * time.Second
	// stuckAfter outlasts Karpenter's garbage collection, which runs every 2 minutes.
	stuckAfter = 3 * time.Minute
	// registrationTimeout is how long Karpenter waits for a Node before it gives up, and tries another.
	registrationTimeout = 15 * time.Minute
	// firstLaunches outlasts the first batches of pods, and their nodes' start.
	firstLaunches = 12 * time.Second
	// runawayInterval is how often a case that does not settle is checked for a loop, which would only fill its history.
	runawayInterval = 90 * time.Second
	// endlessAfter is several times what it takes to replace a random case's nodes one at a time.
	endlessAfter = 12 * time.Minute
)

// The rules that a case has besides the invariants.
const (
	Settles      = "settles"
	KeepsRunning = "keeps-running"
)

// awaitStart returns as soon as all pods run, if they must.
func (p *executor) awaitStart(ctx context.Context) error {
	if p.mayStrand() {
		return p.pass(ctx, firstLaunches)
	}
	return p.await(ctx, "every pod to run", 0, func(h *history.History) *pendingChange { return pendingPodChange(h, p.replicas, false) })
}

func (p *executor) awaitRest(ctx context.Context) error {
	return p.await(ctx, "the cluster to settle once the actions have stopped", quietFor, func(h *history.History) *pendingChange {
		return cmp.Or(pendingNodeChange(h, p.mayStrand()), pendingPodChange(h, p.replicas, p.mayStrand()))
	})
}

// await waits until no change is pending, and no NodeClaim or pod has come or gone for so long.
func (p *executor) await(ctx context.Context, expected string, quiet time.Duration, find func(*history.History) *pendingChange) error {
	began, changed, checked, churn := p.Clock.Now(), p.Clock.Now(), p.Clock.Now(), 0
	// patience is the time that Karpenter may spend waiting for a Node.
	var patience time.Duration
	var over, runaway bool
	var verdict error
	judge := func(h *history.History) bool {
		if now := churnOf(h); now != churn {
			changed, churn = p.Clock.Now(), now
		}
		if p.Clock.Since(changed) > quietFor && awaitsRegistration(h) {
			patience = registrationTimeout
		}
		if p.Clock.Since(checked) > runawayInterval && changed.After(checked) {
			checked, runaway = p.Clock.Now(), len(invariant.CheckOnly(h, invariant.BoundedLaunches)) > 0
		}
		switch found := find(h); {
		case runaway, found == nil && p.Clock.Since(changed) >= quiet:
			over, verdict = true, nil
		case found != nil && p.Clock.Since(changed) > stuckAfter+patience:
			over, verdict = true, p.failure(expected, found.subject, fmt.Errorf("no NodeClaim or pod has come or gone for %s, and %s", stuckAfter+patience, found.what))
		default:
			over, verdict = p.Clock.Since(began) > endlessAfter+patience, p.failure(expected, history.Ref{}, fmt.Errorf("NodeClaims or pods still come and go after %s", endlessAfter+patience))
		}
		return true
	}
	for {
		// Looking less often lets the clock take longer steps.
		err := cmp.Or(p.pass(ctx, max(lookInterval, p.Clock.Since(changed)/4)), p.Recorder.Wait(ctx, judge))
		// Catching up is expensive, so it is kept for confirming an end.
		if err == nil && over {
			err = p.look(ctx, func(h *history.History) { judge(h) })
		}
		if err != nil || over {
			return cmp.Or(err, verdict)
		}
	}
}

func (p *executor) failure(expected string, subject history.Ref, observed error) error {
	return &reconcile.Failure{Subject: cmp.Or(subject, history.RefOf(p.NodeClass)), Expected: expected, Observed: observed}
}

// look reads a history that has caught up.
func (p *executor) look(ctx context.Context, read func(*history.History)) error {
	if _, err := p.Recorder.Sync(ctx); err != nil {
		return err
	}
	return p.Recorder.Wait(ctx, func(h *history.History) bool {
		read(h)
		return true
	})
}
