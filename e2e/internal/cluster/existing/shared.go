package existing

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
)

// shared is the isolation of one spec on someone else's cluster.
type shared struct {
	cluster *Cluster
	plan    *Plan
	// namespace also begins the name of each pool and class, so that none meets the user's or an earlier attempt's.
	namespace string
	// testsLimits says that the spec has set limits of its own.
	testsLimits atomic.Bool

	mu sync.Mutex
	// demand holds how many nodes each of the spec's objects could take.
	demand map[history.Ref]int64
	// recorder is nil until the recording starts.
	recorder *history.Recorder
}

func newName() string { return "plumbline-" + rand.String(6) }

func (c *Cluster) newShared() *shared {
	return &shared{cluster: c, plan: c.plan, namespace: newName(), demand: map[history.Ref]int64{}}
}

func (s *shared) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{RunLabel: s.plan.Run}, OwnerReferences: slices.Clone(s.cluster.owner)}}
}

func (s *shared) NodeClass() client.Object {
	class := s.plan.NodeClass.DeepCopy()
	class.SetName(cluster.NodeClassName)
	return class
}

func (*shared) Shared() bool { return true }

func (s *shared) owns(object history.Ref, labels map[string]string) bool {
	return object.Namespace == s.namespace || labels[RunLabel] == s.plan.Run
}

func (s *shared) MayChange(object client.Object) error {
	if ref := history.RefOf(object); !s.owns(ref, object.GetLabels()) {
		return fmt.Errorf("%w: it would change %s, which it did not create", cluster.ErrNeedsDedicated, ref)
	}
	return nil
}

// Record leaves the user's objects out, so that they neither sway a verdict nor reach the artifacts.
func (s *shared) Record(ctx context.Context, options history.Options) (*history.Recorder, error) {
	options.Includes = s.owns
	recorder, err := s.cluster.record(ctx, options)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.recorder = recorder
		go s.enforceCap(context.WithoutCancel(ctx), recorder)
	}
	return recorder, err
}

func (s *shared) Reset(ctx context.Context, _ client.Client, _ string, _ []client.Object) error {
	return s.cluster.ready(ctx)
}
