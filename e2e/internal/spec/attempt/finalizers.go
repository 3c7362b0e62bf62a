package attempt

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// specFinalizer is a finalizer that the spec has put on an object. If it stayed, what it kept would look like Karpenter's leak.
type specFinalizer struct {
	object client.Object
	name   string
}

// NoteFinalizers remembers the finalizers that an object is written with, besides those that it had.
func (a *Attempt) NoteFinalizers(object client.Object, had []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, finalizer := range object.GetFinalizers() {
		if finalizer != karpv1.TerminationFinalizer && !slices.Contains(had, finalizer) {
			snapshot, _ := object.DeepCopyObject().(client.Object)
			a.finalizers = append(a.finalizers, specFinalizer{snapshot, finalizer})
		}
	}
}

func (a *Attempt) removeFinalizers(ctx context.Context) error {
	a.mu.Lock()
	finalizers := slices.Clone(a.finalizers)
	a.mu.Unlock()
	for _, added := range finalizers {
		err := retry.RetryOnConflict(kube.ConflictBackoff, func() error {
			kind, err := a.API.GroupVersionKindFor(added.object)
			if err != nil {
				return err
			}
			stored := &metav1.PartialObjectMetadata{}
			stored.SetGroupVersionKind(kind)
			if err := a.API.Get(ctx, client.ObjectKeyFromObject(added.object), stored); err != nil {
				return err
			}
			freed := stored.DeepCopy()
			if !controllerutil.RemoveFinalizer(freed, added.name) {
				return nil
			}
			return a.API.Patch(ctx, freed, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing the spec's finalizer from %s: %w", history.RefOf(added.object), err)
		}
	}
	return nil
}
