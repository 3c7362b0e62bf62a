package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
)

// Admit refuses an object with which the spec's pods could, one to a node, take more nodes than it may have.
// A pool's limit does not do that: Karpenter checks the number of nodes only before each batch of launches.
func (s *shared) Admit(object client.Object) error {
	name := history.RefOf(object)
	name.UID = ""
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.recorder != nil {
		_ = s.recorder.Wait(context.Background(), func(h *history.History) bool { // returns at once
			s.forgetDeclined(h)
			return true
		})
	}
	total := nodesWantedBy(object)
	for other, wanted := range s.demand {
		if other != name {
			total += wanted
		}
	}
	if err := s.AllowNodes(int(total)); err != nil {
		return err
	}
	s.demand[name] = nodesWantedBy(object)
	return nil
}

func (s *shared) AllowNodes(nodes int) error {
	if nodes > s.plan.MaxNodes {
		return fmt.Errorf("%w: it could launch %d nodes, and --max-nodes is %d", cluster.ErrNeedsDedicated, nodes, s.plan.MaxNodes)
	}
	return nil
}

// forgetDeclined stops counting the pods that went before anything was launched. Any other may have left a node behind.
func (s *shared) forgetDeclined(h *history.History) {
	if len(h.Objects(nodeClaimKind.Kind)) > 0 {
		return
	}
	for _, pod := range h.Objects("Pod") {
		if h.Latest(pod).Gone() {
			pod.UID = ""
			delete(s.demand, pod)
		}
	}
}

func nodesWantedBy(object client.Object) int64 {
	var replicas *int32
	switch object := object.(type) {
	case *karpv1.NodePool:
		return ptr.Deref(object.Spec.Replicas, 0)
	case *corev1.Pod, *karpv1.NodeClaim:
		// One that a controller made has been counted with its owner.
		if slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.Kind != ownerKind.Kind }) {
			return 0
		}
	case *corev1.ReplicationController:
		replicas = object.Spec.Replicas
	case *appsv1.Deployment:
		replicas = object.Spec.Replicas
	case *appsv1.ReplicaSet:
		replicas = object.Spec.Replicas
	case *appsv1.StatefulSet:
		replicas = object.Spec.Replicas
	case *batchv1.Job:
		replicas = object.Spec.Parallelism
	case *batchv1.CronJob:
		replicas = object.Spec.JobTemplate.Spec.Parallelism
	default:
		return 0
	}
	return int64(ptr.Deref(replicas, 1))
}

// enforceCap ends a spec that has too many nodes all the same, through replacements or a fault of the Karpenter under test.
// It also ends one whose objects could expire under it.
func (s *shared) enforceCap(ctx context.Context, recorder *history.Recorder) {
	ctx, cancel := context.WithTimeout(ctx, specLifetime)
	defer cancel()
	var live int
	exceeded := recorder.Wait(ctx, func(h *history.History) bool {
		live = 0
		for _, claim := range h.Objects(nodeClaimKind.Kind) {
			if !h.Latest(claim).Gone() {
				live++
			}
		}
		return live > s.plan.MaxNodes
	}) == nil
	if exceeded {
		s.cluster.die(fmt.Errorf("the spec was stopped with %d NodeClaims, as --max-nodes is %d", live, s.plan.MaxNodes))
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.cluster.die(fmt.Errorf("the spec was stopped after %s, as its objects could soon expire", specLifetime))
	}
}
