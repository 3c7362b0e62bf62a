package explore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

const (
	lookInterval = time.Second
	// quietFor outlasts a nomination, a pass and a validation, so that a disruption that was due has begun.
	quietFor = 50 * time.Second
	// stuckAfter outlasts Karpenter's garbage collection, which runs every 2 minutes.
	stuckAfter = 3 * time.Minute
	// endlessAfter is several times what it takes to replace a random case's nodes one at a time.
	endlessAfter = 12 * time.Minute
)

// The rules that a case has besides the invariants.
const (
	Settles      = "settles"
	KeepsRunning = "keeps-running"
)

// awaitStart returns as soon as all pods run.
func (p *executor) awaitStart(ctx context.Context) error {
	return p.await(ctx, "every pod to run", 0, func(h *history.History) *pendingChange { return pendingPodChange(h, p.replicas) })
}

func (p *executor) awaitRest(ctx context.Context) error {
	return p.await(ctx, "the cluster to settle once the actions have stopped", quietFor, func(h *history.History) *pendingChange {
		return cmp.Or(pendingNodeChange(h), pendingPodChange(h, p.replicas))
	})
}

// await waits until no change is pending, and no NodeClaim or pod has come or gone for so long.
func (p *executor) await(ctx context.Context, expected string, quiet time.Duration, find func(*history.History) *pendingChange) error {
	began, changed, churn := p.Clock.Now(), p.Clock.Now(), 0
	var over bool
	var verdict error
	judge := func(h *history.History) bool {
		if now := churnOf(h); now != churn {
			changed, churn = p.Clock.Now(), now
		}
		switch found := find(h); {
		case found == nil && p.Clock.Since(changed) >= quiet:
			over, verdict = true, nil
		case found != nil && p.Clock.Since(changed) > stuckAfter:
			over, verdict = true, p.failure(expected, found.subject, fmt.Errorf("no NodeClaim or pod has come or gone for %s, and %s", stuckAfter, found.what))
		default:
			over, verdict = p.Clock.Since(began) > endlessAfter, p.failure(expected, history.Ref{}, fmt.Errorf("NodeClaims or pods still come and go after %s", endlessAfter))
		}
		return true
	}
	for {
		err := cmp.Or(p.Clock.Sleep(ctx, lookInterval), p.Recorder.Wait(ctx, judge))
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
