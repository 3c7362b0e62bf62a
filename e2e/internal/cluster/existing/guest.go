package existing

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// guest is the terms of one attempt on someone else's cluster.
type guest struct {
	cluster *Cluster
	plan    *Plan
	// namespace also begins the name of each pool and class, so that none meets the user's or an earlier attempt's.
	namespace string
	// testsLimits says that the spec has set limits of its own.
	testsLimits atomic.Bool

	mu sync.Mutex
	// demand holds how many nodes each of the spec's objects could take.
	demand map[history.Ref]int64
}

func (c *Cluster) newGuest() *guest {
	return &guest{cluster: c, plan: c.plan, namespace: "plumbline-" + rand.String(6), demand: map[history.Ref]int64{}}
}

func (g *guest) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.namespace, Labels: map[string]string{RunLabel: g.plan.Run}}}
}

func (g *guest) NodeClass() client.Object {
	class := g.plan.NodeClass.DeepCopy()
	class.SetName(attempt.NodeClassName)
	return class
}

func (*guest) Shared() bool { return true }

func (g *guest) owns(object history.Ref, labels map[string]string) bool {
	return object.Namespace == g.namespace || labels[RunLabel] == g.plan.Run
}

func (g *guest) MayChange(object client.Object) error {
	if ref := history.RefOf(object); !g.owns(ref, object.GetLabels()) {
		return fmt.Errorf("%w: it would change %s, which it did not create", attempt.ErrTrespass, ref)
	}
	return nil
}

// Record leaves the user's objects out, so that they neither sway a verdict nor reach the artifacts.
func (g *guest) Record(ctx context.Context, _ *attempt.Attempt) (*history.Recorder, error) {
	recorder, err := g.cluster.record(ctx, g.owns)
	if err == nil {
		go g.enforceCap(context.WithoutCancel(ctx), recorder)
	}
	return recorder, err
}

func (g *guest) Reset(ctx context.Context, _ *attempt.Attempt) error { return g.cluster.ready(ctx) }
