package worker

import (
	"errors"
	"testing"

	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/cloud"
)

func TestWhatExcusesAFailure(t *testing.T) {
	timeout, assertion := &reconcile.Failure{Observed: errors.New("late"), TimedOut: true}, &reconcile.Failure{Observed: errors.New("wrong")}
	obstacle, stall := cluster.Review{Obstacle: errors.New("pods refused")}, errors.New("kwok was silent")
	crash := &health.CrashError{Panic: "panic: boom"}
	for name, test := range map[string]struct {
		ending attempt.Ending
		leaks  bool
		status results.Status
		reason string
	}{
		"a timeout":                                 {attempt.Ending{Cause: timeout}, false, results.Failed, "late"},
		"a timeout behind an obstacle":              {attempt.Ending{Cause: timeout, Review: obstacle}, false, results.Errored, "pods refused"},
		"an assertion beside an obstacle":           {attempt.Ending{Cause: assertion, Review: obstacle}, false, results.Failed, "wrong"},
		"an invariant beside an obstacle":           {attempt.Ending{Review: obstacle}, true, results.Failed, "invariant leak"},
		"both of them beside an obstacle":           {attempt.Ending{Cause: timeout, Review: obstacle}, true, results.Failed, "late"},
		"an assertion after a stall":                {attempt.Ending{Cause: assertion, Stall: stall}, false, results.Errored, "kwok was silent"},
		"an invariant after a stall":                {attempt.Ending{Stall: stall}, true, results.Errored, "kwok was silent"},
		"a late set-up after a stall":               {attempt.Ending{Cause: errors.New("too late"), Stall: stall}, false, results.Errored, "kwok was silent"},
		"a known issue after a stall":               {attempt.Ending{Cause: &reconcile.Failure{Observed: errors.New("as predicted")}, Stall: stall}, false, results.KnownIssue, "a bug"},
		"a pass after a stall":                      {attempt.Ending{Stall: stall}, false, results.Passed, ""},
		"a crash":                                   {attempt.Ending{Cause: crash, Crash: crash, Review: obstacle}, true, results.Failed, "crashed with panic: boom"},
		"a crash of the simulated cloud":            {attempt.Ending{Crash: &health.CrashError{Panic: "panic: " + cloud.ErrMisconfigured.Error()}}, false, results.Errored, "misconfigured"},
		"a crash on a call that is not implemented": {attempt.Ending{Crash: crash, Review: cluster.Review{InfraError: errors.New("cannot play")}}, false, results.Errored, "cannot play"},
	} {
		t.Run(name, func(t *testing.T) {
			g, b, outcome := NewWithT(t), historytest.New(), types.SpecReport{State: types.SpecStatePassed}
			if test.leaks {
				stuck := &corev1.ConfigMap{ObjectMeta: historytest.Meta("stuck")}
				stuck.Finalizers, stuck.DeletionTimestamp = []string{karpv1.TerminationFinalizer}, &metav1.Time{Time: b.Now()}
				b.Put(stuck)
				b.Settle()
			}
			if test.ending.Cause != nil {
				outcome.State = types.SpecStateFailed
			}
			test.ending.History = b.History
			v := decide(outcome, test.ending, nil, []catalog.KnownIssue{{Summary: "a bug", Symptom: "as predicted", Race: true}})
			g.Expect(v.status).To(Equal(test.status))
			g.Expect(v.reason()).To(ContainSubstring(test.reason))
		})
	}
}
