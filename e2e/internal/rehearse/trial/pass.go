package trial

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// passInterval is how long a new node may go without its real expireAfter.
const passInterval = time.Hour

// pass lets the whole duration go by, with nothing skipped. Workloads are scaled when their schedules say, and nodes expire.
func (t *trial) pass(ctx context.Context, span *observe.Span) error {
	w, end := t.newWatch(), span.From.Add(t.Duration)
	span.Running, span.Scalings, span.To = true, t.plan.Scalings(span.From, end), end
	if err := t.giveAges(ctx, span.From); err != nil {
		return err
	}
	interval := passInterval
	for _, pool := range t.plan.Pools {
		interval = min(interval, max(lo.FromPtrOr(pool.Spec().Template.Spec.ExpireAfter.Duration, 2*interval)/2, longestLook))
	}
	for due, reported := span.Scalings, time.Now(); t.Clock.Now().Before(end); {
		for ; len(due) > 0 && !due[0].At.After(t.Clock.Now()); due = due[1:] {
			if err := t.scale(ctx, t.plan.Workload(due[0].Workload), due[0].Replicas); err != nil {
				return err
			}
		}
		next := lo.Earliest(t.Clock.Now().Add(interval), lo.FirstOr(due, plan.Scaling{At: end}).At)
		if err := w.look(ctx, -t.Clock.Since(next)); err != nil {
			return err
		}
		for _, life := range t.state.Expirable() {
			if life.Ends.Sub(life.Born) >= plan.Reprieve {
				if err := t.expireAt(ctx, life.Claim, life.Ends.Add(-plan.Reprieve)); err != nil {
					return err
				}
			}
		}
		if nodes, pods := t.state.Size(); time.Since(reported) > progressInterval {
			reported = time.Now()
			t.Progress(fmt.Sprintf("nodes %d, pods %d: %s of %s have passed", nodes, pods, text.Duration(t.Clock.Since(span.From)), text.Duration(t.Duration)))
		}
	}
	_, err := t.Recorder.Sync(ctx)
	return err
}

// giveAges leaves an exported node the time that it had. The ages of any others are spread evenly, as in a fleet that has run for long.
func (t *trial) giveAges(ctx context.Context, now time.Time) error {
	lives, exported := t.state.Expirable(), lo.KeyBy(t.stock.Claims, func(c plan.Claim) string { return c.Name })
	for i, life := range lives {
		left := time.Duration(float64(life.Ends.Sub(life.Born)-plan.Reprieve) * (float64(i) + 0.5) / float64(len(lives)))
		if expires := exported[life.Claim].Exported.Expires; !expires.IsZero() {
			left = expires.Sub(t.plan.At)
		}
		if err := t.expireAt(ctx, life.Claim, now.Add(left)); err != nil {
			return err
		}
	}
	_, err := t.newWatch().sync(ctx)
	return err
}
