package plan

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
)

// placeholderNodes is enough to tell one at a time from all at once.
const placeholderNodes = 3

// addPlaceholderWorkloads gives nodes to a pool that none of the user's pods could run on, so that the drills have something to try.
// A plan that follows another has just the same ones, which would otherwise be part of the change.
func (m *maker) addPlaceholderWorkloads() {
	users := lo.Reject(m.Workloads, func(w *Workload, _ int) bool { return w.Sort == Daemon })
	needs := lo.Map(users, func(w *Workload, _ int) *placement.Pod { return placement.PodOf(w.pod) })
	// An export that has its pods shows what its nodes really hold.
	complete := m.Snapshot || lo.SomeBy(m.Workloads, func(w *Workload) bool { return len(w.Homes) > 0 })
	for _, pool := range m.Pools {
		subject := Subject{pool.Position, "Deployment " + Namespace + "/" + pool.Name}
		nodes := cmp.Or(lo.CountBy(m.claims, func(c Claim) bool { return c.Pool == pool }), placeholderNodes)
		if m.before != nil && m.before.Workload(subject.Object) == nil || m.before == nil && (complete || pool.typed.Spec.Replicas != nil || slices.ContainsFunc(needs, pool.offers.CanRun)) {
			continue
		}
		m.substitute(pool.Subject, "no workload of the input fits it, so it gets a placeholder Deployment with one pod on each of %d nodes", nodes)
		m.add(&Workload{ScaledDown: 1}, subject, placeholderFor(pool, nodes), nil)
	}
}

func placeholderFor(pool *Pool, nodes int) *appsv1.Deployment {
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool.Name}}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: pool.Name},
		Spec: appsv1.DeploymentSpec{Replicas: new(int32(nodes)), Selector: selector, Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels},
			Spec: corev1.PodSpec{
				NodeSelector: map[string]string{karpv1.NodePoolLabelKey: pool.Name},
				Tolerations: lo.Map(pool.typed.Spec.Template.Spec.Taints, func(taint corev1.Taint, _ int) corev1.Toleration {
					return corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists}
				}),
				Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
				}},
				Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}}},
			},
		}},
	}
}
