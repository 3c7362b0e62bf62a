package trial

import (
	"context"
	"fmt"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
)

// setUp applies the pools last, so that Karpenter sees all pods in one batch and every trial gets much the same fleet.
// An exported fleet must be there before the pods instead, or Karpenter would launch another.
func (t *trial) setUp(ctx context.Context) error {
	// The fleet is to meet the upgrade as it was exported, so until then no node may go.
	t.goal.Frozen, t.goal.Paused = t.plan.Exported(), !t.ShowsUpgrade && t.Drill != Pass
	steps := []func(context.Context) error{t.applyFoundations, t.applyAllWorkloads, t.applyPools}
	if t.plan.Exported() {
		steps = []func(context.Context) error{t.applyFoundations, t.applyPools, t.launchFleet, t.placePods}
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func sendable(object plan.Object) (*unstructured.Unstructured, error) {
	manifest := &unstructured.Unstructured{}
	return manifest, manifest.UnmarshalJSON(object.JSON)
}

// apply lists an object that the API server refuses, and reports whether it was stored.
func (t *trial) apply(ctx context.Context, object plan.Object) (bool, error) {
	manifest, err := sendable(object)
	if err == nil {
		err = t.API.Create(ctx, manifest, client.FieldValidation(metav1.FieldValidationStrict))
	}
	return t.answered(object.Subject, err)
}

func (t *trial) answered(subject plan.Subject, err error) (stored bool, _ error) {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		t.refused = append(t.refused, plan.Note{Subject: subject, Text: err.Error()})
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("applying %s: %w", subject.Object, err)
	}
	return true, nil
}

func (t *trial) applyAll(ctx context.Context, objects []plan.Object) error {
	for _, object := range objects {
		if _, err := t.apply(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) applyFoundations(ctx context.Context) error {
	if err := t.applyAll(ctx, t.plan.Foundations); err != nil {
		return err
	}
	if err := t.applyAll(ctx, t.stock.Classes); err != nil {
		return err
	}
	return t.awaitAccounts(ctx)
}

// awaitAccounts is needed as a namespace admits no pod until the controller manager has made its account.
func (t *trial) awaitAccounts(ctx context.Context) error {
	return kube.Poll(ctx, "the namespaces' service accounts", 5*time.Minute, func(ctx context.Context) error {
		namespaces, err := kube.ListMetadata(ctx, t.API, corev1.SchemeGroupVersion.WithKind("Namespace"))
		if err != nil {
			return err
		}
		accounts, err := kube.ListMetadata(ctx, t.API, corev1.SchemeGroupVersion.WithKind("ServiceAccount"), client.MatchingFields{"metadata.name": "default"})
		if err == nil && len(accounts) < len(namespaces) {
			err = fmt.Errorf("%d of %d have one", len(accounts), len(namespaces))
		}
		return err
	})
}

func (t *trial) applyWorkloads(ctx context.Context, workloads ...*plan.Workload) error {
	for _, workload := range workloads {
		if stored, err := t.apply(ctx, workload.Object); err != nil {
			return err
		} else if stored {
			t.goal.Replicas[workload.Object.Object] = workload.Replicas
		}
	}
	return nil
}

func (t *trial) applyAllWorkloads(ctx context.Context) error {
	if err := t.applyWorkloads(ctx, t.plan.Workloads...); err != nil {
		return err
	}
	return t.await(ctx, t.allTried)
}

func (t *trial) allTried() bool { return t.state.Miscounted(t.goal) == "" && t.state.Tried() }

func (t *trial) applyPools(ctx context.Context) error {
	ready := func() bool { return len(t.state.Unready()) == 0 }
	if err := t.awaitApplied(ctx, ready); err != nil {
		return err
	}
	for _, pool := range t.plan.Pools {
		object := pool.Object
		// A static pool would launch nodes of its own beside the exported ones.
		if pool.Spec().Replicas != nil && t.plan.Exported() {
			object.JSON = lo.Must(jsonpatch.MergePatch(object.JSON, []byte(`{"spec":{"replicas":0}}`)))
		}
		if _, err := t.apply(ctx, object); err != nil {
			return err
		}
	}
	if err := t.setDisruption(ctx); err != nil || !t.plan.Exported() {
		return err
	}
	return t.awaitApplied(ctx, ready)
}

// setDisruption gives each pool its own budgets and policy, unless the goal holds them back.
func (t *trial) setDisruption(ctx context.Context) error {
	type settings struct {
		Budgets []karpv1.Budget            `json:"budgets"`
		Policy  karpv1.ConsolidationPolicy `json:"consolidationPolicy,omitempty"`
	}
	for _, pool := range t.plan.Pools {
		wanted := settings{append([]karpv1.Budget{}, pool.Spec().Disruption.Budgets...), pool.Spec().Disruption.ConsolidationPolicy}
		if t.goal.Frozen {
			wanted.Budgets = []karpv1.Budget{{Nodes: "0"}}
		}
		if t.goal.Paused && pool.Repacks {
			wanted.Policy = karpv1.ConsolidationPolicyWhenEmpty
		}
		if err := patch(ctx, t.API, poolNamed(pool.Name), wanted, "spec", "disruption"); err != nil {
			return err
		}
	}
	return nil
}
