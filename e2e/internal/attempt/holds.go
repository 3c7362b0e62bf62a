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
)

// hold is a finalizer that the spec has put on an object. If it stayed, what it kept would look like Karpenter's leak.
type hold struct {
	object    client.Object
	finalizer string
}

// NoteHolds remembers the finalizers that an object is written with, besides those that it had.
func (a *Attempt) NoteHolds(object client.Object, had []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, finalizer := range object.GetFinalizers() {
		if finalizer != karpv1.TerminationFinalizer && !slices.Contains(had, finalizer) {
			snapshot, _ := object.DeepCopyObject().(client.Object)
			a.holds = append(a.holds, hold{snapshot, finalizer})
		}
	}
}

func (a *Attempt) liftHolds(ctx context.Context) error {
	a.mu.Lock()
	holds := slices.Clone(a.holds)
	a.mu.Unlock()
	for _, held := range holds {
		err := retry.RetryOnConflict(ConflictBackoff, func() error {
			kind, err := a.API.GroupVersionKindFor(held.object)
			if err != nil {
				return err
			}
			stored := &metav1.PartialObjectMetadata{}
			stored.SetGroupVersionKind(kind)
			if err := a.API.Get(ctx, client.ObjectKeyFromObject(held.object), stored); err != nil {
				return err
			}
			freed := stored.DeepCopy()
			if !controllerutil.RemoveFinalizer(freed, held.finalizer) {
				return nil
			}
			return a.API.Patch(ctx, freed, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
		})
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("lifting the spec's finalizer from %s: %w", history.RefOf(held.object), err)
		}
	}
	return nil
}
