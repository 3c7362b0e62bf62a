package invariant

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// servedWithin covers Karpenter's retry of a pending pod every 10 s, twice, and its longest batch.
const servedWithin = 30 * time.Second

// judgeProgress wants no pod to wait that a NodePool is sure to be able to serve, once all that bears on it has settled.
func (r *run) judgeProgress(p *pod) {
	batch, _ := time.ParseDuration(r.settings["BATCH_MAX_DURATION"]) // the default is allowed for
	settled := r.horizon.Add(-servedWithin - batch)
	if p.stuck || r.partial || r.stopped || p.waitingSince.After(settled) || r.disturbedAt.After(settled) || r.settings["SCHEDULER_CONFIG"] != "" {
		return
	}
	object := decode[corev1.Pod](p.change)
	var candidates []*karpv1.NodePool
	for _, name := range slices.Sorted(maps.Keys(r.pools)) {
		pool, template := r.pools[name], &karpv1.NodePool{}
		if pool.change != nil {
			template = decode[karpv1.NodePool](pool.change)
		}
		if excludes(name, template, object) {
			continue
		}
		if pool.changedAt.After(settled) || slices.ContainsFunc(r.machinesOf(pool), p.mayBeWaitingFor) {
			return
		}
		if pool.change != nil && pool.ready && pool.deletedAt.IsZero() && pool.replicas == nil {
			candidates = append(candidates, template)
		}
	}
	for _, pool := range candidates {
		if o, found := r.offeringFor(object, pool); found {
			p.stuck = true
			r.report(r.at, Progress, p.ref, fmt.Sprintf("to get a node, as the Ready NodePool %s has room for it on %s", pool.Name, o), r.whyStuck(p))
			return
		}
	}
}

// mayBeWaitingFor reports whether Karpenter counts on a node that is yet to start or to be found lost, or on one that kube-scheduler has not tried.
// For up to 5 minutes, a new node does not make it retry a pod that other pods kept out.
func (p *pod) mayBeWaitingFor(m *machine) bool {
	awaited := m.node == nil || !m.claim.Status.Conditions.isTrue(karpv1.ConditionTypeInitialized)
	return awaited && !m.claim.Metadata.deleting() || m.openAt > p.refusedAt && byOtherPods.MatchString(p.refusal)
}

func (r *run) whyStuck(p *pod) string {
	observed := fmt.Sprintf("it had been unschedulable for %.0fs, and Karpenter had launched nothing for it", r.now.Sub(p.waitingSince).Seconds())
	for _, m := range r.machines {
		if m.claim.Status.ProviderID == "" && (!m.gone || m.pool.changedAt.After(r.horizon.Add(-servedWithin))) {
			return observed + ", while the launches of another NodePool were failing"
		}
	}
	return observed
}

// excludes reports whether a pod is sure never to run in a NodePool, by its node selector or the NodePool's taints.
func excludes(name string, pool *karpv1.NodePool, pod *corev1.Pod) bool {
	if wanted, selects := pod.Spec.NodeSelector[karpv1.NodePoolLabelKey]; selects && wanted != name {
		return true
	}
	for key, value := range pool.Spec.Template.Labels {
		if wanted, selects := pod.Spec.NodeSelector[key]; selects && wanted != value {
			return true
		}
	}
	return slices.ContainsFunc(pool.Spec.Template.Spec.Taints, func(taint corev1.Taint) bool {
		tolerated := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) })
		return taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerated
	})
}
