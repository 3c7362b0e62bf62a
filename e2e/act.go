package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/onsi/ginkgo/v2"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Create creates objects in the order given, and fills them in with what the API server stored. Namespaced
// objects go into the spec's namespace. NodePools and NodeClaims get the spec's NodeClass unless they name one.
func (s *Scenario) Create(ctx context.Context, objects ...client.Object) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	var first history.Mark
	for i, object := range objects {
		s.prepare(ctx, object)
		sent := s.Now()
		s.must(refusal("create", object, s.attempt.Create(ctx, object)))
		if i == 0 {
			first = written(object, sent, "the creation of")
		}
	}
	return first
}

func (s *Scenario) prepare(ctx context.Context, object client.Object) {
	ginkgo.GinkgoHelper()
	s.requireWorldFor(object)
	s.record(ctx, object)
	s.must(s.adopt(object))
}

func (s *Scenario) adopt(object client.Object) error {
	switch object := object.(type) {
	case *karpv1.NodePool:
		s.completeClassRef(&object.Spec.Template.Spec.NodeClassRef)
	case *karpv1.NodeClaim:
		s.completeClassRef(&object.Spec.NodeClassRef)
	}
	namespaced, err := s.attempt.API.IsObjectNamespaced(object)
	if namespaced && object.GetNamespace() == "" {
		object.SetNamespace(s.attempt.Namespace)
	}
	return err
}

func (s *Scenario) completeClassRef(ref **karpv1.NodeClassReference) {
	class, err := s.attempt.API.GroupVersionKindFor(s.attempt.NodeClass)
	s.must(err)
	given := cmp.Or(*ref, &karpv1.NodeClassReference{})
	*ref = &karpv1.NodeClassReference{
		Group: cmp.Or(given.Group, class.Group),
		Kind:  cmp.Or(given.Kind, class.Kind),
		Name:  cmp.Or(given.Name, s.attempt.NodeClass.GetName()),
	}
}

// Update applies edits to the newest version of an object, and fills the object in with the result.
// Edits that change nothing are a mistake, since the spec would go on to wait for their effect.
func (s *Scenario) Update[T client.Object](ctx context.Context, object T, edits ...func(T)) history.Mark {
	ginkgo.GinkgoHelper()
	return s.edit(ctx, object, edits, func(edited T, patch client.Patch) error {
		return s.attempt.API.Patch(ctx, edited, patch, kube.Validation(edited))
	})
}

// UpdateStatus is [Scenario.Update] for a status, which the spec writes in its owner's place: to backdate a condition, or to act as
// a kubelet or a NodeClass's controller. The history notes the forgery, so that the invariants do not blame it on Karpenter.
func (s *Scenario) UpdateStatus[T client.Object](ctx context.Context, object T, edits ...func(T)) history.Mark {
	ginkgo.GinkgoHelper()
	// A real kubelet or provider would put the status back.
	s.require(SimulatedWorld)
	return s.forge(ctx, object, edits...)
}

func (s *Scenario) forge[T client.Object](ctx context.Context, object T, edits ...func(T)) history.Mark {
	ginkgo.GinkgoHelper()
	mark := s.edit(ctx, object, edits, func(edited T, patch client.Patch) error { return s.attempt.API.Status().Patch(ctx, edited, patch) })
	s.attempt.Recorder.Add(history.Record{Time: mark.Time, Forgery: &history.Forgery{Object: history.RefOf(object), Version: mark.Version}})
	return mark
}

// Scale sets a static pool's replicas through its scale subresource, as `kubectl scale` does.
func (s *Scenario) Scale(ctx context.Context, pool *karpv1.NodePool, replicas int64) history.Mark {
	ginkgo.GinkgoHelper()
	edits := []func(*karpv1.NodePool){func(pool *karpv1.NodePool) { pool.Spec.Replicas = &replicas }}
	return s.edit(ctx, pool, edits, func(edited *karpv1.NodePool, patch client.Patch) error {
		// The client would compare the pool with the Scale that it is to fill in. The pool's own patch fits a Scale too.
		change, err := patch.Data(edited)
		if err != nil {
			return err
		}
		var scale autoscalingv1.Scale
		err = s.attempt.API.SubResource("scale").Patch(ctx, edited, client.RawPatch(patch.Type(), change), client.WithSubResourceBody(&scale))
		if err == nil {
			err = s.attempt.API.Get(ctx, client.ObjectKeyFromObject(edited), edited)
		}
		edited.ResourceVersion = scale.ResourceVersion
		return err
	})
}

// Resize is [Scenario.Update] for a running pod's resources, which it changes in place.
func (s *Scenario) Resize(ctx context.Context, pod *corev1.Pod, edits ...func(*corev1.Pod)) history.Mark {
	ginkgo.GinkgoHelper()
	return s.edit(ctx, pod, edits, func(edited *corev1.Pod, patch client.Patch) error {
		return s.attempt.API.SubResource("resize").Patch(ctx, edited, patch)
	})
}

func (s *Scenario) edit[T client.Object](ctx context.Context, object T, edits []func(T), send func(T, client.Patch) error) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	sent := s.Now()
	var edited T
	var before string
	err := retry.RetryOnConflict(kube.ConflictBackoff, func() error {
		// Decoding into a used object would keep the fields that the response lacks.
		stored := blank(object)
		stored.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
		if err := s.attempt.API.Get(ctx, client.ObjectKeyFromObject(object), stored); err != nil {
			return err
		}
		before = stored.GetResourceVersion()
		edited, _ = stored.DeepCopyObject().(T)
		for _, edit := range edits {
			edit(edited)
		}
		s.requireWorldFor(edited)
		if err := cmp.Or(s.attempt.Isolation.MayChange(stored), s.attempt.Approve(edited)); err != nil {
			return err
		}
		s.attempt.NoteFinalizers(edited, stored.GetFinalizers())
		// A patch leaves alone the fields that this release has and our types lack.
		return send(edited, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	})
	s.must(refusal("update", object, err))
	reflect.ValueOf(object).Elem().Set(reflect.ValueOf(edited).Elem())
	mark := written(object, sent, "the edit of")
	switch {
	case edited.GetResourceVersion() != before:
	case edited.GetDeletionTimestamp() != nil && len(edited.GetFinalizers()) == 0:
		// The edit that removes a deleted object's last finalizer is never stored: the object goes instead.
		mark.Version = s.Await(ctx, object, reconcile.Deleted()).Version
	default:
		s.must(mistake(fmt.Sprintf("its edit of %s changed nothing", history.RefOf(object))))
	}
	return mark
}

// blank returns an empty object of the same type as another, which may be nil.
func blank[T client.Object](like T) T {
	object, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeOf(like).Elem()))
	return object
}

// Delete deletes an object as kubectl would. It does not wait for the object to go.
func (s *Scenario) Delete(ctx context.Context, object client.Object) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	return s.remove(ctx, object, "delete", "the deletion of ", func() error {
		return s.attempt.API.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground))
	})
}

// Evict evicts a pod as a drain would, and fills it in as the eviction left it. It is for showing what Kubernetes does, never what Karpenter does.
func (s *Scenario) Evict(ctx context.Context, pod *corev1.Pod) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	mark := s.remove(ctx, pod, "evict", "the eviction of ", func() error {
		return s.attempt.API.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})
	})
	// The kubelet's last DELETE moves the deletionTimestamp, so only this version tells when the grace period was to end.
	s.Expect(ctx, pod, reconcile.InHistory("to be readable", func(h *history.History, ref history.Ref) error {
		versions := h.Versions(ref)
		evicted, err := history.As[*corev1.Pod](versions[slices.IndexFunc(versions, func(r history.Record) bool { return r.After(mark) })].Change)
		*pod = *evicted
		return err
	}))
	return mark
}

func (s *Scenario) remove(ctx context.Context, object client.Object, verb, what string, send func() error) history.Mark {
	ginkgo.GinkgoHelper()
	s.must(s.attempt.Isolation.MayChange(object))
	sent := s.Now()
	s.must(refusal(verb, object, send()))
	// The deletion is in the history by now, unless someone else's came first, which no wait can change.
	mark := s.Await(ctx, object, reconcile.Deleting().After(history.Mark{Time: sent, What: "the spec deleted it"}).Within(time.Second))
	mark.Time, mark.What = sent, what+history.RefOf(object).String()
	return mark
}

func written(object client.Object, sent time.Time, action string) history.Mark {
	version, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64) // without one, the mark goes by its time
	return history.Mark{Version: version, Time: sent, What: action + " " + history.RefOf(object).String()}
}

// refusal decides whose fault a failed write is.
func refusal(verb string, object client.Object, err error) error {
	ref := history.RefOf(object)
	invalid := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err == nil || errors.Is(err, cluster.ErrNeedsDedicated):
		return err
	case invalid && slices.Contains([]string{"NodePool", "NodeClaim", "NodeOverlay", "CapacityBuffer", "EC2NodeClass"}, ref.Kind):
		// The schema is part of the release.
		return &reconcile.Failure{Subject: ref, Expected: fmt.Sprintf("the API to accept the %s of %s", verb, ref), Observed: err}
	case apierrors.IsNotFound(err) && ref.UID != "":
		return &reconcile.Failure{Subject: ref, Expected: fmt.Sprintf("%s to exist, for the spec to %s it", ref, verb), Observed: err}
	case invalid || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err):
		return mistake(fmt.Sprintf("its %s of %s was refused: %v", verb, ref, err))
	}
	return fmt.Errorf("the %s of %s failed: %w", verb, ref, err)
}
