package trial

import (
	"context"
	"fmt"
	"time"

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
	steps := []func(context.Context) error{t.applyFoundations, t.applyWorkloads, t.applyPools, t.pauseRepacking}
	if t.goal.Frozen = len(t.stock.Claims) > 0; t.goal.Frozen {
		steps = []func(context.Context) error{t.applyFoundations, t.applyPools, t.pauseRepacking, t.launchFleet, t.applyWorkloads}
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
	if err := t.applyAll(ctx, t.Plan.Foundations); err != nil {
		return err
	}
	if err := t.applyAll(ctx, t.stock.Classes); err != nil {
		return err
	}
	// A namespace admits no pod until the controller manager has made its account.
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

func (t *trial) applyWorkloads(ctx context.Context) error {
	for _, workload := range t.Plan.Workloads {
		if stored, err := t.apply(ctx, workload.Object); err != nil {
			return err
		} else if stored {
			t.goal.Replicas[workload.Object.Object] = workload.Replicas
		}
	}
	return t.await(ctx, func() bool { return t.state.Miscounted(t.goal) == "" && t.state.Tried() })
}

func (t *trial) applyPools(ctx context.Context) error {
	ready := func() bool { return len(t.state.Unready()) == 0 }
	if err := t.awaitApplied(ctx, ready); err != nil {
		return err
	}
	if err := t.applyAll(ctx, lo.Map(t.Plan.Pools, func(p *plan.Pool, _ int) plan.Object { return p.Object })); err != nil || !t.goal.Frozen {
		return err
	}
	// The fleet is to meet the upgrade as it was exported, so until then no node may go.
	if err := t.setBudgets(ctx, func(*plan.Pool) []karpv1.Budget { return []karpv1.Budget{{Nodes: "0"}} }); err != nil {
		return err
	}
	return t.awaitApplied(ctx, ready)
}

func (t *trial) setBudgets(ctx context.Context, of func(*plan.Pool) []karpv1.Budget) error {
	for _, pool := range t.Plan.Pools {
		if err := patch(ctx, t.API, poolNamed(pool.Name), append([]karpv1.Budget{}, of(pool)...), "spec", "disruption", "budgets"); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) launchFleet(ctx context.Context) error {
	for _, claim := range t.stock.Claims {
		pool := poolNamed(claim.Pool.Name)
		err := kube.Poll(ctx, "Karpenter to hash "+claim.Pool.Object.Object, patience, func(ctx context.Context) error {
			err := t.API.Get(ctx, client.ObjectKeyFromObject(pool), pool)
			if err == nil && pool.Annotations[karpv1.NodePoolHashAnnotationKey] == "" {
				return fmt.Errorf("it lacks the annotation %s", karpv1.NodePoolHashAnnotationKey)
			}
			return client.IgnoreNotFound(err)
		})
		// A pool that was refused has been listed.
		if err == nil && pool.UID != "" {
			_, err = t.answered(claim.Subject, t.API.Create(ctx, claim.NodeClaim(pool)))
		}
		if err != nil {
			return err
		}
	}
	return t.awaitApplied(ctx, func() bool { return !t.state.Booting() })
}
