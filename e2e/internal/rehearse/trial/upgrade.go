package trial

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

func (t *trial) upgrade(ctx context.Context) error {
	if err := t.cluster.ApplyCRDs(ctx, t.To.Binaries.Karpenter); err != nil {
		return err
	}
	t.recorder.Add(history.Record{Time: time.Now(), Controller: &history.Controller{}})
	if t.goal.Frozen {
		if err := t.thaw(ctx); err != nil {
			return err
		}
	}
	t.recorder.Add(history.Record{Time: time.Now(), Controller: &history.Controller{Running: true, Settings: t.To.Settings, Release: t.To.Core}})
	return t.start(ctx, t.To)
}

// thaw gives the pools their budgets back and makes the overdue nodes so, while no controller runs.
func (t *trial) thaw(ctx context.Context) error {
	t.goal.Frozen = false
	if err := t.stop(ctx); err != nil {
		return err
	}
	if err := t.setBudgets(ctx, (*plan.Pool).BudgetsApplied); err != nil {
		return err
	}
	return t.makeOverdue(ctx, lo.FilterMap(t.stock.Claims, func(c plan.Claim, _ int) (string, bool) { return c.Name, c.Overdue }))
}

func (t *trial) stop(ctx context.Context) error {
	t.health.Pause(health.Karpenter)
	return t.cluster.StopKarpenter(ctx)
}

// start replaces the controller that runs, if one does.
func (t *trial) start(ctx context.Context, next Release) error {
	t.running = next
	t.health.Pause(health.Karpenter)
	defer t.health.Resume(health.Karpenter)
	if err := t.cluster.SwapKarpenter(ctx, next.Binaries.Karpenter, next.Settings); err != nil {
		if death := context.Cause(t.cluster.Alive()); death != nil && len(next.Settings) > 0 && refusedOptions.MatchString(death.Error()) {
			return usererr.BadInput(fmt.Errorf("%s does not start with its settings: %w", next.Version, death))
		}
		return err
	}
	var reported string
	err := kube.Poll(ctx, "the controller's version", patience, func(ctx context.Context) error {
		scrape, err := t.cluster.KarpenterMetrics(ctx)
		if reported = metrics.BuildVersion(scrape); err == nil && reported == "" {
			return errors.New(metrics.BuildInfo + " names none")
		}
		return err
	})
	if err == nil && reported != next.Version {
		return fmt.Errorf("%s was asked for, but the running controller reports %q; `plumbline cache prune --all` has it built again", next.Version, reported)
	}
	return err
}

// refusedOptions matches a controller's last words about its settings.
var refusedOptions = regexp.MustCompile(`panic: .*(parsing|validating)`)
