package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Await waits until an object meets all conditions. See [reconcile.Await].
func (s *Scenario) Await(ctx context.Context, object client.Object, conditions ...reconcile.Condition) history.Mark {
	ginkgo.GinkgoHelper()
	mark, err := reconcile.Await(ctx, s.attempt.Recorder, s.lookAt(object), conditions...)
	s.must(err)
	return mark
}

// origin precedes every record, so that a condition counts even if it has ended since.
var origin = history.Mark{Version: 1, What: "its creation"}

// First waits until an object has met all conditions at any time in the spec, and returns the first point at which it did.
func (s *Scenario) First(ctx context.Context, object client.Object, conditions ...reconcile.Condition) history.Mark {
	ginkgo.GinkgoHelper()
	sinceOrigin := lo.Map(conditions, func(condition reconcile.Condition, _ int) reconcile.Condition { return condition.After(origin) })
	return s.Await(ctx, object, sinceOrigin...)
}

// ExpectOrder asserts that no mark is earlier than the one before it.
func (s *Scenario) ExpectOrder(marks ...history.Mark) {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	for i := 1; i < len(marks); i++ {
		if earlier, later := marks[i-1], marks[i]; later.Before(earlier) {
			s.must(&reconcile.Failure{
				Subject: history.RefOf(s.attempt.NodeClass), Expected: fmt.Sprintf("first: %s; then: %s", earlier.What, later.What),
				Observed: fmt.Errorf("it was the other way round, by %s", earlier.Time.Sub(later.Time).Abs().Round(time.Millisecond)),
			})
		}
	}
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
// controller passes too: first await proof that Karpenter looked and declined, and afterwards remove the block and see it act.
func (s *Scenario) Never(ctx context.Context, object client.Object, conditions ...reconcile.Condition) {
	ginkgo.GinkgoHelper()
	s.must(reconcile.Never(ctx, s.attempt.Recorder, s.lookAt(object), conditions...))
}

// awaitCluster waits for a check that has no one subject. It uses the NodeClass, as everything relates to it.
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

// Waive frees the spec's history from one of the invariants' rules, such as [invariant.Scheduled], which the spec has Karpenter break on purpose.
func (s *Scenario) Waive(rule, reason string) {
	ginkgo.GinkgoHelper()
	if !slices.Contains(invariant.Rules(), rule) || reason == "" {
		s.must(mistake(fmt.Sprintf("a waiver needs a reason, and a rule in place of %q; valid choices: %s", rule, strings.Join(invariant.Rules(), ", "))))
	}
	s.attempt.Recorder.Add(history.Record{Time: s.Now(), Waiver: &history.Waiver{Rule: rule, Reason: reason}})
}
