package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// whileStopped keeps Karpenter from acting on a cluster that is half made.
func (t *trial) whileStopped(ctx context.Context, work func(context.Context) error) error {
	if err := t.StopKarpenter(ctx); err != nil {
		return err
	}
	if err := work(ctx); err != nil {
		return err
	}
	return t.start(ctx, t.settings, t.StartKarpenter)
}

// launchFleet has Karpenter launch the exported NodeClaims.
func (t *trial) launchFleet(ctx context.Context) error {
	stored := map[*plan.Pool]*karpv1.NodePool{}
	for _, pool := range t.plan.Pools {
		stored[pool] = poolNamed(pool.Name)
		if err := kube.Poll(ctx, "Karpenter to hash "+pool.Object.Object, patience, func(ctx context.Context) error {
			err := t.API.Get(ctx, client.ObjectKeyFromObject(stored[pool]), stored[pool])
			if err == nil && stored[pool].Annotations[karpv1.NodePoolHashAnnotationKey] == "" {
				return fmt.Errorf("it lacks the annotation %s", karpv1.NodePoolHashAnnotationKey)
			}
			return client.IgnoreNotFound(err)
		}); err != nil {
			return err
		}
	}
	static := lo.Filter(t.plan.Pools, func(pool *plan.Pool, _ int) bool { return pool.Spec().Replicas != nil })
	// A pool that was refused has been listed.
	claims := lo.Filter(t.stock.Claims, func(claim plan.Claim, _ int) bool { return stored[claim.Pool].UID != "" })
	named, others := lo.FilterReject(claims, func(claim plan.Claim, _ int) bool {
		return claim.Exported.Node != "" && claim.Pool.Spec().Replicas == nil
	})
	if err := t.launchInOrder(ctx, named, stored); err != nil {
		return err
	}
	create := func(ctx context.Context) (err error) {
		for _, claim := range others {
			if err == nil {
				_, err = t.answered(claim.Subject, t.API.Create(ctx, claim.NodeClaim(stored[claim.Pool])))
			}
		}
		for _, pool := range static {
			err = errors.Join(err, patch(ctx, t.API, poolNamed(pool.Name), pool.Spec().Replicas, "spec", "replicas"))
		}
		for _, node := range t.plan.OtherNodes {
			err = errors.Join(err, t.API.Create(ctx, node.DeepCopy()))
		}
		return err
	}
	if err := lo.TernaryF(len(static) > 0, func() error { return t.whileStopped(ctx, create) }, func() error { return create(ctx) }); err != nil {
		return err
	}
	return t.awaitApplied(ctx, func() bool { return !t.state.Booting() })
}

// launchInOrder has the simulated AWS's Nodes sort as the exported ones do, because Karpenter plans a pod for the first by name that has room.
func (t *trial) launchInOrder(ctx context.Context, claims []plan.Claim, pools map[*plan.Pool]*karpv1.NodePool) error {
	slices.SortFunc(claims, func(a, b plan.Claim) int { return cmp.Compare(a.Exported.Node, b.Exported.Node) })
	for _, claim := range claims {
		if _, err := t.answered(claim.Subject, t.API.Create(ctx, claim.NodeClaim(pools[claim.Pool]))); err != nil {
			return err
		}
		if err := t.awaitApplied(ctx, func() bool { return !t.state.Launching(claim.Name) }); err != nil {
			return err
		}
	}
	return nil
}

// placePods puts exported pods back on their nodes. It leaves the others to the scheduler, one workload at a time and always in the same order.
func (t *trial) placePods(ctx context.Context) error {
	return t.whileStopped(ctx, func(ctx context.Context) error {
		housed, others := lo.FilterReject(t.plan.HardestFirst(), func(w *plan.Workload, _ int) bool { return len(w.Homes) > 0 })
		if len(housed) > 0 {
			if err := t.sendHome(ctx, housed); err != nil {
				return err
			}
		}
		if err := t.cordon(ctx, false); err != nil {
			return err
		}
		for _, workload := range others {
			if err := t.applyWorkloads(ctx, workload); err != nil {
				return err
			}
			if err := t.await(ctx, t.allTried); err != nil {
				return err
			}
		}
		// The scheduler takes a moment to try a pod again.
		deadline := t.Clock.Now().Add(validation)
		return t.await(ctx, func() bool { return t.allTried() && (!t.state.AnyPending() || t.Clock.Now().After(deadline)) })
	})
}

// cordon closes every node to the scheduler, or else opens those that were exported open.
func (t *trial) cordon(ctx context.Context, all bool) error {
	closed, nodes := map[string]bool{}, t.state.Nodes()
	for _, claim := range t.stock.Claims {
		closed[nodes[claim.Name]] = claim.Exported.Cordoned
	}
	for _, other := range t.plan.OtherNodes {
		closed[other.Name] = other.Spec.Unschedulable
	}
	return kube.Poll(ctx, "the nodes' taints to follow their cordons", patience, func(ctx context.Context) error {
		var list corev1.NodeList
		errs := []error{t.API.List(ctx, &list)}
		for _, node := range list.Items {
			wanted := all || closed[node.Name]
			if node.Spec.Unschedulable != wanted {
				errs = append(errs, patch(ctx, t.API, &node, wanted, "spec", "unschedulable"))
			}
			if wanted != slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeUnschedulable }) {
				errs = append(errs, fmt.Errorf("those of %s do not", node.Name))
			}
		}
		return errors.Join(errs...)
	})
}

// sendHome binds each pod, as its controller makes it, to the node that one of its workload had.
func (t *trial) sendHome(ctx context.Context, workloads []*plan.Workload) error {
	if err := errors.Join(t.cordon(ctx, true), t.applyWorkloads(ctx, workloads...)); err != nil {
		return err
	}
	free := lo.SliceToMap(workloads, func(w *plan.Workload) (string, []plan.Home) { return w.Object.Object, slices.Clone(w.Homes) })
	var failure error
	err := t.await(ctx, func() bool {
		// What is counted before the pods are listed is among them.
		made := t.state.Miscounted(t.goal) == ""
		bound, err := t.bindPending(ctx, free)
		failure = err
		return failure != nil || made && bound == 0
	})
	return errors.Join(err, failure)
}

func (t *trial) bindPending(ctx context.Context, free map[string][]plan.Home) (bound int, _ error) {
	pods, err := kube.ListMetadata(ctx, t.API, corev1.SchemeGroupVersion.WithKind("Pod"), client.MatchingFields{"spec.nodeName": ""})
	if err != nil {
		return 0, err
	}
	nodes := t.state.Nodes()
	for _, pod := range pods {
		workload := pod.Annotations[plan.WorkloadAnnotation]
		i := slices.IndexFunc(free[workload], func(home plan.Home) bool { return home.Pod == pod.Name })
		// A StatefulSet's pod has its own name, and its own volume.
		if len(free[workload]) == 0 || i < 0 && t.plan.Workload(workload).Named {
			continue
		}
		home := free[workload][max(i, 0)]
		free[workload] = slices.Delete(free[workload], max(i, 0), max(i, 0)+1)
		node := lo.Ternary(home.Claim == "", home.Node, nodes[home.Claim])
		if node == "" {
			continue
		}
		target := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, Annotations: home.Annotations}
		err := t.API.SubResource("binding").Create(ctx, &corev1.Pod{ObjectMeta: target}, &corev1.Binding{ObjectMeta: target, Target: corev1.ObjectReference{Kind: "Node", Name: node}})
		switch {
		case err == nil:
			t.podNames[pod.Name], t.putBack, bound = home.Pod, t.putBack+1, bound+1
		// The scheduler is quicker with a pod that tolerates a cordon.
		case !apierrors.IsConflict(err):
			return bound, fmt.Errorf("binding %s: %w", pod.Name, err)
		}
	}
	return bound, nil
}

// thaw gives the exported nodes their past.
func (t *trial) thaw(ctx context.Context) error {
	shift := t.Clock.Since(t.plan.At)
	for _, claim := range t.stock.Claims {
		exported := claim.Exported
		rested := metav1.NewTime(lo.Ternary(exported.LastPodEvent.IsZero(), t.plan.At.Add(-horizon), lo.Earliest(exported.LastPodEvent, t.plan.At)).Add(shift))
		err := client.IgnoreNotFound(t.API.Status().Patch(ctx, claimNamed(claim.Name), mergePatch(rested, "status", "lastPodEventTime")))
		if err == nil && !exported.Deadline.IsZero() {
			err = t.setDeadline(ctx, claim.Name, exported.Deadline.Add(shift))
		}
		if err == nil && exported.Deleting {
			err = client.IgnoreNotFound(t.API.Delete(ctx, claimNamed(claim.Name)))
		}
		if err != nil {
			return err
		}
	}
	return t.makeOverdue(ctx, lo.FilterMap(t.stock.Claims, func(c plan.Claim, _ int) (string, bool) { return c.Name, c.Overdue && !c.Exported.Deleting }))
}

// departures compares the cluster, once it is set up, with the export.
func (t *trial) departures() (sentences []string) {
	if !t.plan.Exported() {
		return nil
	}
	say := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	nodes := t.state.Nodes()
	for _, claim := range t.plan.Unlaunched {
		say("%s is left out", claim.Object)
	}
	for _, claim := range t.stock.Claims {
		switch {
		case nodes[claim.Name] == "":
			say("%s did not start", claim.Object)
		case claim.InstanceType != claim.Exported.InstanceType:
			say("%s is a %s, not a %s", claim.Object, claim.InstanceType, claim.Exported.InstanceType)
		}
	}
	if added := t.state.Added(); added > 0 {
		say("Karpenter added %s, for pods that the exported ones did not take", text.Counted(added, "node"))
	}
	if astray := lo.SumBy(t.plan.Workloads, func(w *plan.Workload) int { return len(w.Homes) }) - t.putBack; astray > 0 {
		say("%s could not be put back on the same node", text.Counted(astray, "exported pod"))
	}
	for _, w := range t.plan.Workloads {
		if w.Uneven {
			say("the pods of %s differ in their requests, and all get the commonest", w.Object.Object)
		}
	}
	allowed := t.state.Allowed()
	for _, name := range slices.Sorted(maps.Keys(t.plan.Allowed)) {
		if now, stored := allowed[name]; stored && (now == 0) != (t.plan.Allowed[name] == 0) {
			say("%s allows %s, and allowed %d", name, text.Counted(int(now), "disruption"), t.plan.Allowed[name])
		}
	}
	return sentences
}
