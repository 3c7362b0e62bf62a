package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// script is a source whose future is known. Time is synctest's, so a timeout costs nothing.
type script struct {
	*WithT
	*historytest.Builder
	t *testing.T
	// future happens once a wait has found the present wanting.
	future func()
	// undelivered has happened already, but reaches the history only with a Sync.
	undelivered func()
	gap         error
}

func scripted(t *testing.T, test func(*script)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&script{WithT: NewWithT(t), Builder: historytest.New(), t: t}) })
}

func (s *script) Sync(context.Context) (history.Mark, error) {
	play(&s.undelivered)
	return history.Mark{}, s.gap
}

func (s *script) Wait(ctx context.Context, done func(*history.History) bool) error {
	if done(s.History) {
		return nil
	}
	play(&s.future)
	if done(s.History) {
		return nil
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

func play(step *func()) {
	if next := *step; next != nil {
		*step = nil
		next()
	}
}

func (s *script) await(object client.Object, conditions ...reconcile.Condition) error {
	_, err := reconcile.Await(s.t.Context(), s, history.RefOf(object), conditions...)
	return err
}

func (s *script) never(object client.Object, conditions ...reconcile.Condition) error {
	return reconcile.Never(s.t.Context(), s, history.RefOf(object), conditions...)
}

// putPool records the pool at a generation, with a Ready condition about the observed one.
func (s *script) putPool(generation int64, ready metav1.ConditionStatus, observed int64) (*karpv1.NodePool, history.Mark) {
	pool := &karpv1.NodePool{ObjectMeta: historytest.Meta("pool")}
	pool.Generation = generation
	pool.Status.Conditions = []status.Condition{{Type: "Ready", Status: ready, Reason: "Ready", ObservedGeneration: observed}}
	return pool, s.Put(pool)
}

func (s *script) unrelatedChange(name string) history.Mark {
	return s.Put(&karpv1.NodePool{ObjectMeta: historytest.Meta(name)})
}

// beFailure matches a verdict on the cluster, as opposed to an error of the spec or the environment.
func beFailure(observed string) OmegaMatcher {
	return WithTransform(func(err error) string {
		if failure, ok := errors.AsType[*reconcile.Failure](err); ok {
			return failure.Observed.Error()
		}
		return fmt.Sprint("no failure but: ", err)
	}, And(ContainSubstring(observed), Not(HavePrefix("no failure"))))
}
