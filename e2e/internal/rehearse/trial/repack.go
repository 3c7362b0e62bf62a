package trial

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// ShowsUpgrade is the drill in whose trials the upgrade meets a fleet that is fully consolidated.
// The others replace every node, so they need not wait for that, which takes Karpenter half a minute a step.
const ShowsUpgrade = ScaleDown

// pauseRepacking has the pools consolidate only empty nodes.
func (t *trial) pauseRepacking(ctx context.Context) error {
	for _, pool := range t.Plan.Pools {
		if !pool.Repacks || t.Drill == ShowsUpgrade {
			continue
		}
		stored := poolNamed(pool.Name)
		if err := t.API.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
			return err
		}
		t.paused[pool.Name] = stored.Spec.Disruption.ConsolidationPolicy
		if err := t.setPolicy(ctx, pool.Name, karpv1.ConsolidationPolicyWhenEmpty); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) resumeRepacking(ctx context.Context) error {
	for pool, policy := range t.paused {
		if err := t.setPolicy(ctx, pool, policy); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) setPolicy(ctx context.Context, pool string, policy karpv1.ConsolidationPolicy) error {
	return patch(ctx, t.API, poolNamed(pool), policy, "spec", "disruption", "consolidationPolicy")
}
