package trial

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

func (t *trial) upgrade(ctx context.Context) error {
	if t.goal.Frozen {
		if err := t.StopKarpenter(ctx); err != nil {
			return err
		}
		if err := t.thaw(ctx); err != nil {
			return err
		}
	}
	if err := t.start(ctx, t.ToSettings, t.UpgradeKarpenter); err != nil {
		return err
	}
	// The upgrade has brought the CRD's rules back.
	t.claimsChange, t.goal.Frozen = false, false
	if t.Changed != nil {
		if err := t.applyChange(ctx); err != nil {
			return err
		}
	}
	return t.setDisruption(ctx)
}

// release lets the controller of a snapshot act. A restart would start consolidateAfter anew on every node that has a pod.
func (t *trial) release(ctx context.Context) error {
	if err := t.thaw(ctx); err != nil {
		return err
	}
	// Karpenter takes a moment to see which nodes have rested.
	if err := t.Clock.Sleep(ctx, catchUp); err != nil {
		return err
	}
	t.goal.Frozen = false
	return t.setDisruption(ctx)
}

// applyChange does what kubectl apply with pruning would.
func (t *trial) applyChange(ctx context.Context) error {
	stock, err := t.Changed.Reseed(ctx, t.Cluster.Cloud(), t.stock)
	if err != nil {
		return fmt.Errorf("seeding the simulated cloud: %w", err)
	}
	before, after := objectsOf(t.plan, t.stock), objectsOf(t.Changed, stock)
	earlier, replicas := lo.KeyBy(before, identityOf), t.goal.Replicas
	t.plan, t.stock, t.goal.Replicas = t.Changed, stock, map[string]int{}
	t.state.Follow(t.plan)
	for i, object := range after {
		if i == len(t.plan.Foundations) {
			err = t.awaitAccounts(ctx)
		}
		if err != nil {
			return err
		}
		var stored bool
		if old, had := earlier[identityOf(object)]; had {
			stored, err = t.update(ctx, old, object)
		} else {
			stored, err = t.apply(ctx, object)
		}
		if w := t.plan.Workload(object.Object); w != nil && stored {
			t.goal.Replicas[object.Object] = w.Replicas
		} else if lo.HasKey(replicas, object.Object) {
			t.goal.Replicas[object.Object] = replicas[object.Object]
		}
	}
	kept := lo.KeyBy(after, identityOf)
	for _, old := range slices.Backward(before) {
		if manifest, _ := sendable(old); err == nil && !lo.HasKey(kept, identityOf(old)) && manifest.GetKind() != "Namespace" {
			err = client.IgnoreNotFound(t.API.Delete(ctx, manifest, client.PropagationPolicy(metav1.DeletePropagationBackground)))
		}
	}
	return err
}

// objectsOf is in the order in which they can be applied.
func objectsOf(p *plan.Plan, stock plan.Stock) []plan.Object {
	return slices.Concat(p.Foundations, stock.Classes, lo.Map(p.Pools, func(pool *plan.Pool, _ int) plan.Object { return pool.Object }),
		lo.Map(p.Workloads, func(w *plan.Workload, _ int) plan.Object { return w.Object }))
}

func identityOf(object plan.Object) history.Ref {
	manifest, _ := sendable(object) // the plan has encoded it
	return history.Ref{Kind: manifest.GetKind(), Namespace: manifest.GetNamespace(), Name: manifest.GetName()}
}

// update sends only what differs, and so leaves alone what controllers have added.
func (t *trial) update(ctx context.Context, old, changed plan.Object) (stored bool, _ error) {
	difference, err := jsonpatch.CreateMergePatch(old.JSON, changed.JSON)
	if err != nil || string(difference) == "{}" {
		return err == nil, err
	}
	manifest, err := sendable(changed)
	if err == nil {
		err = t.API.Patch(ctx, manifest, client.RawPatch(types.MergePatchType, difference), client.FieldValidation(metav1.FieldValidationStrict))
	}
	if apierrors.IsNotFound(err) {
		return t.apply(ctx, changed)
	}
	return t.answered(changed.Subject, err)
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
