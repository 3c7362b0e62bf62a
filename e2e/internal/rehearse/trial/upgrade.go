package trial

import (
	"context"
	"fmt"
	"regexp"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

func (t *trial) upgrade(ctx context.Context) error {
	if t.goal.Frozen {
		if err := t.thaw(ctx); err != nil {
			return err
		}
	}
	return t.start(ctx, t.ToSettings, t.UpgradeKarpenter)
}

// thaw gives the pools their budgets back and makes the overdue nodes so, while no controller runs.
func (t *trial) thaw(ctx context.Context) error {
	t.goal.Frozen = false
	if err := t.StopKarpenter(ctx); err != nil {
		return err
	}
	if err := t.setBudgets(ctx, (*plan.Pool).BudgetsApplied); err != nil {
		return err
	}
	return t.makeOverdue(ctx, lo.FilterMap(t.stock.Claims, func(c plan.Claim, _ int) (string, bool) { return c.Name, c.Overdue }))
}

// start blames the user's settings if the controller refuses them.
func (t *trial) start(ctx context.Context, settings map[string]string, start func(context.Context, map[string]string) error) error {
	t.settings = settings
	err := start(ctx, settings)
	if death := context.Cause(t.Cluster.Alive()); death != nil && len(settings) > 0 && refusedOptions.MatchString(death.Error()) {
		return usererr.BadInput(fmt.Errorf("%s does not start with its settings: %w", t.Running().Karpenter, death))
	}
	return err
}

// refusedOptions matches a controller's last words about its settings.
var refusedOptions = regexp.MustCompile(`panic: .*(parsing|validating)`)
