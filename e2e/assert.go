package e2e

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Await waits until an object meets all conditions. See [reconcile.Await].
func (s *Scenario) Await(ctx context.Context, object client.Object, conditions ...reconcile.Condition) history.Mark {
	ginkgo.GinkgoHelper()
	mark, err := reconcile.Await(ctx, s.attempt.Recorder, s.lookAt(object), conditions...)
	s.must(err)
	return mark
}

// Expect asserts that an object meets all conditions now.
func (s *Scenario) Expect(ctx context.Context, object client.Object, conditions ...reconcile.Condition) {
	ginkgo.GinkgoHelper()
	s.must(s.Check(ctx, object, conditions...))
}

// Check is [Scenario.Expect] that returns its [reconcile.Failure], for a spec that asserts why a condition is not met.
func (s *Scenario) Check(ctx context.Context, object client.Object, conditions ...reconcile.Condition) error {
	ginkgo.GinkgoHelper()
	err := reconcile.Check(ctx, s.attempt.Recorder, s.lookAt(object), conditions...)
	if _, judged := errors.AsType[*reconcile.Failure](err); !judged {
		s.must(err)
	}
	return err
}

// Never asserts that an object has met none of the conditions so far. By itself that proves little, as a stuck
// controller passes too: first await proof that Karpenter looked and declined, and afterwards lift the block and see it act.
func (s *Scenario) Never(ctx context.Context, object client.Object, conditions ...reconcile.Condition) {
	ginkgo.GinkgoHelper()
	s.must(reconcile.Never(ctx, s.attempt.Recorder, s.lookAt(object), conditions...))
}

// Ever returns the last version of each T that has existed during the spec and has met each condition at some point.
func (s *Scenario) Ever[T client.Object](ctx context.Context, conditions ...reconcile.Condition) []T {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	kind := s.recordedKind[T]()
	changes, err := reconcile.Ever(ctx, s.attempt.Recorder, kind, conditions...)
	s.must(err)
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
		s.must(mistake(fmt.Sprintf("the kind %s is not recorded unless the spec creates one", kind)))
	}
	return kind
}

// awaitCluster waits for a check that has no one subject. The node class stands in, as everything relates to it.
func (s *Scenario) awaitCluster(ctx context.Context, expected string, check func(*history.History) error) {
	ginkgo.GinkgoHelper()
	_, err := reconcile.Await(ctx, s.attempt.Recorder, s.lookAt(s.attempt.NodeClass),
		reconcile.InHistory(expected, func(h *history.History, _ history.Ref) error { return check(h) }))
	if failure, judged := errors.AsType[*reconcile.Failure](err); judged {
		failure.Expected = expected
	}
	s.must(err)
}

func (s *Scenario) lookAt(object client.Object) history.Ref {
	s.attempt.NoteSteps()
	ref := history.RefOf(object)
	s.attempt.LookAt(ref)
	return ref
}
