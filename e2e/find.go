package e2e

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// Record adds a kind that the spec does not create, such as ReplicaSet, to the history from now on.
func (s *Scenario) Record[T client.Object](ctx context.Context) {
	ginkgo.GinkgoHelper()
	object := blank(*new(T))
	if _, definition := client.Object(object).(*apiextensionsv1.CustomResourceDefinition); definition && s.attempt.Isolation.Shared() {
		s.must(fmt.Errorf("%w: it reads CRDs, and only its own objects are recorded", cluster.ErrNeedsDedicated))
	}
	s.record(ctx, object)
}

func (s *Scenario) record(ctx context.Context, object client.Object) {
	ginkgo.GinkgoHelper()
	kind, err := s.attempt.API.GroupVersionKindFor(object)
	s.must(err)
	s.must(s.attempt.Recorder.Watch(ctx, kind))
}

// Latest returns the newest version of an object, or its last if it is gone.
func (s *Scenario) Latest[T client.Object](ctx context.Context, object T) (latest T) {
	ginkgo.GinkgoHelper()
	s.Expect(ctx, object, reconcile.InHistory("to be readable", func(h *history.History, ref history.Ref) (err error) {
		latest, err = history.As[T](h.Latest(ref))
		return err
	}))
	return latest
}

// AwaitCount waits until exactly so many of the Ts that exist meet all conditions, and returns them in the order of their creation.
func (s *Scenario) AwaitCount[T client.Object](ctx context.Context, count int, conditions ...reconcile.Condition) []T {
	ginkgo.GinkgoHelper()
	kind := s.recordedKind[T]()
	changes, err := reconcile.AwaitCount(ctx, s.attempt.Recorder, s.lookAt(s.attempt.NodeClass), kind, count, conditions...)
	s.must(err)
	return s.found[T](ctx, kind, changes)
}

// AwaitEver waits until [Scenario.Ever] has at least so many Ts, and returns them all.
func (s *Scenario) AwaitEver[T client.Object](ctx context.Context, atLeast int, conditions ...reconcile.Condition) []T {
	ginkgo.GinkgoHelper()
	kind := s.recordedKind[T]()
	changes, err := reconcile.AwaitEver(ctx, s.attempt.Recorder, s.lookAt(s.attempt.NodeClass), kind, atLeast, conditions...)
	s.must(err)
	return s.found[T](ctx, kind, changes)
}

// AtOnce returns the fewest and the most Ts that existed and met all conditions at any one moment, from the mark until now.
func (s *Scenario) AtOnce[T client.Object](ctx context.Context, since history.Mark, conditions ...reconcile.Condition) (fewest, most int) {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	kind := s.recordedKind[T]()
	fewest, most, err := reconcile.AtOnce(ctx, s.attempt.Recorder, kind, since, conditions...)
	s.must(err)
	s.found[T](ctx, kind, nil)
	return fewest, most
}

// Ever returns the last version of each T that has existed during the spec and has met each condition at some point.
func (s *Scenario) Ever[T client.Object](ctx context.Context, conditions ...reconcile.Condition) []T {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	kind := s.recordedKind[T]()
	changes, err := reconcile.Ever(ctx, s.attempt.Recorder, kind, conditions...)
	s.must(err)
	return s.found[T](ctx, kind, changes)
}

// found decodes the answer to a search, and makes it the subject of the Gomega assertion that may follow.
func (s *Scenario) found[T client.Object](ctx context.Context, kind string, changes []*history.Change) []T {
	ginkgo.GinkgoHelper()
	var err error
	objects, subjects := make([]T, len(changes)), make([]history.Ref, len(changes))
	for i, change := range changes {
		subjects[i] = change.Ref
		objects[i], err = history.As[T](change)
		s.must(err)
	}
	if len(subjects) == 0 {
		// If the spec expected some, those that fell short are what explains it.
		s.must(s.attempt.Recorder.Wait(ctx, func(h *history.History) bool {
			subjects = h.Objects(kind)
			return true
		}))
	}
	s.attempt.LookAt(subjects...)
	return objects
}

// AwaitNew waits for the first T that is created at the mark or later, and returns it.
func (s *Scenario) AwaitNew[T client.Object](ctx context.Context, mark history.Mark) T {
	ginkgo.GinkgoHelper()
	var found T
	kind := s.recordedKind[T]()
	s.awaitCluster(ctx, fmt.Sprintf("a new %s after %s", kind, mark.What), func(h *history.History) (err error) {
		for _, ref := range h.Objects(kind) {
			if h.Versions(ref)[0].After(mark) {
				found, err = history.As[T](h.Latest(ref))
				return err
			}
		}
		return errors.New("there was none")
	})
	return found
}

// recordedKind refuses a kind that is not watched, of which the history would wrongly say that there never was one.
func (s *Scenario) recordedKind[T client.Object]() string {
	ginkgo.GinkgoHelper()
	kind := history.KindOf[T]()
	if !s.attempt.Recorder.Watches(kind) {
		s.must(mistake(fmt.Sprintf("the kind %s is not recorded unless the spec creates one, or calls Record", kind)))
	}
	return kind
}

// RealNode returns the Node that has a real kubelet. Karpenter does not manage it, and only a spec that needs [RealKubelet] sees it.
func (s *Scenario) RealNode(ctx context.Context) *corev1.Node {
	ginkgo.GinkgoHelper()
	s.require(RealKubelet)
	nodes := s.Ever[*corev1.Node](ctx, reconcile.HasLabel(realnode.Label, "true"))
	if len(nodes) != 1 {
		s.must(mistake("the real Node is recorded only for a spec whose Needs have RealKubelet"))
	}
	return nodes[0]
}
