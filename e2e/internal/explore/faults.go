package explore

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
)

// tick is how soon a case notices that a hold is over, or that Karpenter has made its last write.
const tick = time.Second

func (p *executor) kill(ctx context.Context, a Action) error {
	if err := p.StopKarpenter(ctx); err != nil {
		return err
	}
	if _, tripped := p.proxy.Tripwire.Count(); tripped {
		p.proxy.Tripwire.Set(0)
	}
	// A new process lists afresh, and would not turn ready while a watch was held.
	p.releaseWatches(true)
	if err := p.Clock.Sleep(ctx, seconds(a.Number)); err != nil {
		return err
	}
	return p.StartKarpenter(ctx, p.Config.Settings)
}

func (p *executor) failWrites(_ context.Context, a Action) error {
	p.noteFault(a, false)
	p.proxy.Outage.Begin(p.Clock, seconds(a.Number), p.Seed)
	return nil
}

func (p *executor) holdWatch(_ context.Context, a Action) error {
	p.noteFault(a, true)
	p.heldUntil[a.Target] = p.Clock.Now().Add(seconds(a.Number))
	// A second hold of one watch only lengthens the first.
	p.proxy.Holds.Hold(a.Target)
	return nil
}

func (p *executor) noteFault(a Action, stale bool) {
	now := p.Clock.Now()
	if stale && p.heldUntil[a.Target].IsZero() {
		p.heldSince[a.Target] = now
	}
	began := lo.Ternary(stale, p.heldSince[a.Target], now)
	p.Recorder.Add(history.Record{Time: began, Fault: &history.Fault{Until: now.Add(seconds(a.Number) + tick), Stale: stale}})
}

func (p *executor) releaseWatches(all bool) {
	for resource, until := range p.heldUntil {
		if all || !p.Clock.Now().Before(until) {
			p.proxy.Holds.Release(resource)
			delete(p.heldUntil, resource)
		}
	}
}

// pass lets time go by, and meanwhile ends the holds that are over and restarts a Karpenter that was cut off.
func (p *executor) pass(ctx context.Context, length time.Duration) error {
	for end := p.Clock.Now().Add(length); ; {
		p.releaseWatches(false)
		writes, tripped := p.proxy.Tripwire.Count()
		if tripped {
			p.step(fmt.Sprintf("killing Karpenter, which was cut off after its write number %d", writes))
			if err := p.kill(ctx, Action{}); err != nil {
				return err
			}
		}
		left := end.Sub(p.Clock.Now())
		if left <= 0 {
			return nil
		}
		if len(p.heldUntil) > 0 || p.KillAfterWrite > 0 {
			left = min(left, tick)
		}
		if err := p.Clock.Sleep(ctx, left); err != nil {
			return err
		}
	}
}

func (p *executor) endFaults() {
	p.proxy.Outage.End()
	p.releaseWatches(true)
}
