package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// patchAllowance is what the edit of one claim may take on a busy machine.
const patchAllowance = 50 * time.Millisecond

// Drill is a disruption that is brought about on purpose.
type Drill string

// The drills. Pass lets time pass, and None makes a trial that shows only the upgrade.
const (
	Expire    Drill = "expire"
	Drift     Drill = "drift"
	ScaleDown Drill = "scale-down"
	Pass      Drill = "duration"
	None      Drill = "none"
)

// Drills lists those that a user can choose.
func Drills() []Drill { return []Drill{Expire, Drift, ScaleDown} }

// Doing says what the drill does.
func (d Drill) Doing() string {
	return map[Drill]string{Expire: "expiring every node", Drift: "drifting every node", ScaleDown: "halving every workload", Pass: "letting time pass", None: "no drill"}[d]
}

// drill only sets the cause. What follows is Karpenter's doing.
func (t *trial) drill(ctx context.Context) error {
	t.goal.Paused = false
	if err := t.setDisruption(ctx); err != nil {
		return err
	}
	switch t.Drill {
	case Expire:
		claims := lo.Map(t.state.Expirable(), func(life observe.Life, _ int) string { return life.Claim })
		// The consolidation of a fleet that was launched in haste takes long, and the other drills show what consolidation does.
		t.over = func() bool { return t.state.Replaced(claims, t.goal, t.Clock.Now()) }
		return t.makeOverdue(ctx, claims)
	case Drift:
		var errs []error
		for _, pool := range t.plan.Pools {
			errs = append(errs, patch(ctx, t.API, poolNamed(pool.Name), "drift", "spec", "template", "metadata", "annotations", "plumbline.test/drill"))
		}
		return errors.Join(errs...)
	case ScaleDown:
		return t.scaleDown(ctx)
	case Pass, None:
	}
	return nil
}

func (t *trial) scaleDown(ctx context.Context) error {
	t.goal.Repack, t.goal.Replicas = true, maps.Clone(t.goal.Replicas)
	for _, workload := range t.plan.Workloads {
		if name := workload.Object.Object; t.goal.Replicas[name] > workload.ScaledDown {
			t.goal.Replicas[name] = workload.ScaledDown
			if err := t.scale(ctx, workload, workload.ScaledDown); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trial) scale(ctx context.Context, workload *plan.Workload, replicas int) error {
	manifest, err := sendable(workload.Object)
	if err != nil {
		return err
	}
	return patch(ctx, t.API, manifest, replicas, "spec", "replicas")
}

// makeOverdue has all the claims expire at one moment, which leaves time to patch the last.
func (t *trial) makeOverdue(ctx context.Context, claims []string) error {
	if len(claims) == 0 {
		return nil
	}
	end := t.Clock.Now().Add(3*time.Second + time.Duration(len(claims))*patchAllowance).Truncate(time.Second)
	for _, name := range claims {
		if err := t.expireAt(ctx, name, end); err != nil {
			return err
		}
	}
	return t.Clock.Sleep(ctx, -t.Clock.Since(end))
}

// expireAt changes a claim's life, as its creation cannot be changed.
func (t *trial) expireAt(ctx context.Context, name string, end time.Time) error {
	if !t.claimsChange {
		if err := t.letClaimsChange(ctx); err != nil {
			return fmt.Errorf("making the spec of a NodeClaim mutable: %w", err)
		}
		t.claimsChange = true
	}
	// The server takes a moment to use a CRD's new rules.
	return kube.Poll(ctx, "NodeClaim "+name+" to take a new expireAfter", patience, func(ctx context.Context) error {
		claim := claimNamed(name)
		if err := t.API.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil {
			return client.IgnoreNotFound(err)
		}
		return patch(ctx, t.API, claim, max(end.Sub(claim.CreationTimestamp.Time).Round(time.Second), time.Second).String(), "spec", "expireAfter")
	})
}

// letClaimsChange takes from the CRD the rule that a claim's spec is immutable.
func (t *trial) letClaimsChange(ctx context.Context) error {
	return retry.RetryOnConflict(kube.ConflictBackoff, func() error {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := t.API.Get(ctx, client.ObjectKey{Name: "nodeclaims.karpenter.sh"}, crd); err != nil {
			return err
		}
		for _, version := range crd.Spec.Versions {
			properties := version.Schema.OpenAPIV3Schema.Properties
			spec := properties["spec"]
			spec.XValidations = slices.DeleteFunc(spec.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return rule.Rule == "self == oldSelf" })
			properties["spec"] = spec
		}
		return t.API.Update(ctx, crd)
	})
}
