package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Placement is a pod and the machine under it, as they were when the pod was seen running.
type Placement struct {
	Pod   *corev1.Pod
	Node  *corev1.Node
	Claim *karpv1.NodeClaim
}

// AwaitRunning is [Scenario.AwaitAllRunning] for a workload of one pod.
func (s *Scenario) AwaitRunning(ctx context.Context, workload client.Object) Placement {
	ginkgo.GinkgoHelper()
	placements := s.AwaitAllRunning(ctx, workload)
	if len(placements) != 1 {
		s.must(mistake(fmt.Sprintf("AwaitRunning is for a workload of one pod, and %s has %d", history.RefOf(workload), len(placements))))
	}
	return placements[0]
}

// AwaitAllRunning waits until a Deployment, Job or Pod has just the pods that it wants, terminating ones aside,
// each of them Ready on a Node whose NodeClaim is Ready. It returns them in the order of their creation.
func (s *Scenario) AwaitAllRunning(ctx context.Context, workload client.Object) []Placement {
	ginkgo.GinkgoHelper()
	var placements []Placement
	owns, wanted := func(pod history.Ref, _ labels.Set) bool { return pod.UID == workload.GetUID() }, int32(1)
	switch workload := workload.(type) {
	case *corev1.Pod:
	case *appsv1.Deployment:
		s.Await(ctx, workload, reconcile.StatusThat("to have only up-to-date pods", rolledOut))
		owns, wanted = s.selected(workload, workload.Spec.Selector), ptr.Deref(workload.Spec.Replicas, 1)
	case *batchv1.Job:
		owns, wanted = s.selected(workload, workload.Spec.Selector), ptr.Deref(workload.Spec.Parallelism, 1)
	default:
		s.must(mistake(history.RefOf(workload).String() + " is not a Deployment, Job or Pod"))
	}
	s.Await(ctx, workload, reconcile.InHistory("to be running", func(h *history.History, _ history.Ref) error {
		placements = nil
		for _, ref := range h.Objects("Pod") {
			pod := h.Latest(ref)
			if pod.Gone() || pod.Common().DeletionTimestamp != nil || !owns(ref, pod.Common().Labels) {
				continue
			}
			placement, err := placementOf(h, pod)
			if err != nil {
				return err
			}
			placements = append(placements, placement)
		}
		if len(placements) != int(wanted) {
			return fmt.Errorf("it has %d of %d pods", len(placements), wanted)
		}
		return nil
	}))
	// The check above read the conditions as they stand; the poller also checks their generation.
	for _, placement := range placements {
		s.First(ctx, placement.Pod, reconcile.True("Ready"))
		s.First(ctx, placement.Claim, reconcile.True("Ready"))
	}
	return placements
}

func (s *Scenario) selected(workload client.Object, selector *metav1.LabelSelector) func(history.Ref, labels.Set) bool {
	ginkgo.GinkgoHelper()
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	s.must(err)
	return func(pod history.Ref, podLabels labels.Set) bool {
		return pod.Namespace == workload.GetNamespace() && matcher.Matches(podLabels)
	}
}

func rolledOut(deployment *appsv1.Deployment) error {
	if status := deployment.Status; status.UpdatedReplicas != status.Replicas {
		return fmt.Errorf("%d of %d are", status.UpdatedReplicas, status.Replicas)
	}
	return nil
}

func placementOf(h *history.History, change *history.Change) (p Placement, err error) {
	if p.Pod, err = history.As[*corev1.Pod](change); err != nil {
		return p, err
	}
	if !isReady(change) {
		if scheduled := meta.FindStatusCondition(change.Common().Status.Conditions, string(corev1.PodScheduled)); scheduled != nil && scheduled.Message != "" {
			return p, fmt.Errorf("%s is %s: %s", change.Ref, p.Pod.Status.Phase, scheduled.Message)
		}
		return p, fmt.Errorf("%s is %s and not Ready", change.Ref, p.Pod.Status.Phase)
	}
	node := findLive(h, "Node", func(c *history.Change) bool { return c.Ref.Name == p.Pod.Spec.NodeName })
	if node == nil {
		return p, fmt.Errorf("the Node of %s is gone", change.Ref)
	}
	// Karpenter makes the claim the Node's owner when it registers it.
	claim := findLive(h, "NodeClaim", func(c *history.Change) bool {
		return slices.ContainsFunc(node.Common().OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == c.Ref.UID })
	})
	if claim == nil || !isReady(claim) || node.Common().Labels[karpv1.NodeInitializedLabelKey] != "true" {
		return p, fmt.Errorf("%s runs on %s, which has no Ready NodeClaim", change.Ref, node.Ref)
	}
	var nodeErr, claimErr error
	p.Node, nodeErr = history.As[*corev1.Node](node)
	p.Claim, claimErr = history.As[*karpv1.NodeClaim](claim)
	return p, errors.Join(nodeErr, claimErr)
}

func isReady(change *history.Change) bool {
	return meta.IsStatusConditionTrue(change.Common().Status.Conditions, "Ready")
}

func findLive(h *history.History, kind string, matches func(*history.Change) bool) *history.Change {
	for _, ref := range h.Objects(kind) {
		if latest := h.Latest(ref); !latest.Gone() && matches(latest) {
			return latest
		}
	}
	return nil
}

// ExpectUntouched asserts that Karpenter has not so much as begun to disrupt these machines:
// neither Node nor claim was ever deleted, and the Node never had the disrupted taint.
func (s *Scenario) ExpectUntouched(ctx context.Context, placements ...Placement) {
	ginkgo.GinkgoHelper()
	for _, placement := range placements {
		s.Never(ctx, placement.Claim, reconcile.Deleting())
		s.Never(ctx, placement.Node, reconcile.Tainted(karpv1.DisruptedNoScheduleTaint), reconcile.Deleting())
	}
}
