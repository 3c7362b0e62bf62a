package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// How the specs of budgets pause a wave of disruptions, and count it.

// A drain waits for a terminating pod until this long after its deletionTimestamp.
const slowDrainTimeout = time.Minute

// slowDrains are blocked by a finalizer on each pod. Unlike a long grace period, that ends on demand, and is not passed on to the pods' successors.
type slowDrains struct {
	s    *e2e.Scenario
	pods []*corev1.Pod
}

func slowDownDrains(ctx context.Context, s *e2e.Scenario, pods []*corev1.Pod) slowDrains {
	GinkgoHelper()
	for _, pod := range pods {
		s.Update(ctx, pod, linger)
	}
	return slowDrains{s, pods}
}

// requireStillBlocked ends the spec as errored if the machine was so slow that Karpenter may have given up on a pod.
func (d slowDrains) requireStillBlocked(ctx context.Context) {
	GinkgoHelper()
	for _, pod := range d.s.Ever[*corev1.Pod](ctx, reconcile.HasFinalizer(lingerFinalizer), reconcile.Deleting()) {
		d.s.RequireSetUpBy(pod.DeletionTimestamp.Add(slowDrainTimeout))
	}
}

func (d slowDrains) release(ctx context.Context) {
	GinkgoHelper()
	for _, pod := range d.pods {
		d.s.Update(ctx, pod, stopLingering)
	}
}

func podsPlaced(placements []e2e.Placement) (pods []*corev1.Pod) {
	for _, placement := range placements {
		pods = append(pods, placement.Pod)
	}
	return pods
}

// runOnlyDaemons gives each NodePool so many nodes with one daemon pod and nothing else, and returns those pods.
func runOnlyDaemons(ctx context.Context, s *e2e.Scenario, nodes int32, pools ...*karpv1.NodePool) (daemons []*corev1.Pod) {
	GinkgoHelper()
	var fillers []*appsv1.Deployment
	for _, pool := range pools {
		filler := fixtures.Replicated(pool.Name+"-filler", nodes, fixtures.On(pool), fixtures.OnePerNode(), fixtures.GracePeriod(0))
		s.Create(ctx, fixtures.DaemonSet(pool.Name+"-daemon", fixtures.On(pool)), filler)
		fillers = append(fillers, filler)
	}
	for i, filler := range fillers {
		s.AwaitAllRunning(ctx, filler)
		s.Delete(ctx, filler)
		s.AwaitCount[*corev1.Pod](ctx, 0, reconcile.HasLabel(fixtures.AppLabel, filler.Name))
		daemon := reconcile.HasLabel(fixtures.AppLabel, pools[i].Name+"-daemon")
		daemons = append(daemons, s.AwaitCount[*corev1.Pod](ctx, int(nodes), daemon, reconcile.InPhase(corev1.PodRunning))...)
	}
	return daemons
}

// disruptionsBegun returns the NodePool's Nodes that have ever had the disrupted taint.
func disruptionsBegun(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (names []string) {
	GinkgoHelper()
	for _, node := range s.Ever[*corev1.Node](ctx, reconcile.InPool(pool), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint)) {
		names = append(names, node.Name)
	}
	return names
}

func awaitDisruptionsBegun(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, atLeast int) {
	GinkgoHelper()
	s.AwaitEver[*corev1.Node](ctx, atLeast, reconcile.InPool(pool), reconcile.Tainted(karpv1.DisruptedNoScheduleTaint))
}

// disruptedAtOnceAtMost wants a NodePool to have kept to a number of nodes, or a share of its size, each time that a disruption began.
func disruptedAtOnceAtMost(budget intstr.IntOrString) reconcile.Condition {
	return reconcile.InHistory(fmt.Sprintf("to have had at most %s of its nodes disrupted at once", &budget), func(h *history.History, pool history.Ref) error {
		stages := nodesByStage{initialized: sets.New[string](), disrupted: sets.New[string](), ended: sets.New[string]()}
		for _, record := range h.Records() {
			if record.Change == nil || record.Change.Common().Labels[karpv1.NodePoolLabelKey] != pool.Name {
				continue
			}
			before := stages.disrupted.Len()
			if err := stages.note(record.Change); err != nil {
				return err
			}
			size, disrupted := stages.initialized.Difference(stages.ended).Len(), stages.disrupted.Difference(stages.ended)
			allowed, err := intstr.GetScaledValueFromIntOrPercent(&budget, size, true)
			if err != nil {
				return err
			}
			if stages.disrupted.Len() > before && disrupted.Len() > allowed {
				return fmt.Errorf("at +%.1fs it had %d of %d: %v", record.Time.Sub(h.Start).Seconds(), disrupted.Len(), size, sets.List(disrupted))
			}
		}
		return nil
	})
}

// nodesByStage holds the names of a NodePool's Nodes that have reached each stage. One whose instance is terminating has ended, which frees its slot.
type nodesByStage struct{ initialized, disrupted, ended sets.Set[string] }

func (c nodesByStage) note(change *history.Change) error {
	var name string
	var disrupted, ended bool
	switch change.Ref.Kind {
	case "Node":
		node, err := history.As[*corev1.Node](change)
		if err != nil {
			return err
		}
		name = node.Name
		disrupted = slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&karpv1.DisruptedNoScheduleTaint) })
		if node.Labels[karpv1.NodeInitializedLabelKey] == "true" {
			c.initialized.Insert(name)
		}
	case "NodeClaim":
		claim, err := history.As[*karpv1.NodeClaim](change)
		if err != nil {
			return err
		}
		name = claim.Status.NodeName
		ended = meta.IsStatusConditionTrue(change.Common().Status.Conditions, karpv1.ConditionTypeInstanceTerminating)
	}
	if name != "" && (disrupted || change.Common().DeletionTimestamp != nil) {
		c.disrupted.Insert(name)
	}
	if ended || change.Gone() {
		c.ended.Insert(name)
	}
	return nil
}
