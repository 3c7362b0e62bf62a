package fault

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// Mutants lists the mutants.
func Mutants() []Mutant {
	return slices.Concat([]Mutant{{Name: NoMutant, Fault: "nothing is changed"}}, inDisruption(), inDraining(), inProvisioning(), inStatus(), inProvider(), inController(), inMetrics(), inPlans(), inThrift())
}

func of(resource, name, fault string, intercept interceptor) Mutant {
	return Mutant{Name: name, Fault: fault, resource: resource, intercept: intercept}
}

func eachBudget(edit func(*karpv1.Budget)) interceptor {
	return sees(func(pool *karpv1.NodePool) {
		for i := range pool.Spec.Disruption.Budgets {
			edit(&pool.Spec.Disruption.Budgets[i])
		}
	})
}

func inDisruption() []Mutant {
	return []Mutant{
		of("nodepools", "hide-budgets", "every budget is 100%", eachBudget(func(budget *karpv1.Budget) { budget.Nodes = "100%" })),
		of("nodepools", "hide-budget-reasons", "a budget binds for every reason", eachBudget(func(budget *karpv1.Budget) { budget.Reasons = nil })),
		of("nodepools", "hide-budget-schedules", "a budget binds outside its window", eachBudget(func(budget *karpv1.Budget) { budget.Schedule, budget.Duration = nil, nil })),
		of("nodepools", "budget-off-by-one", "a budget that is not zero allows one node more", eachBudget(func(budget *karpv1.Budget) {
			if nodes, _ := strconv.Atoi(budget.Nodes); nodes > 0 {
				budget.Nodes = strconv.Itoa(nodes + 1)
			}
		})),
		of("nodepools", "hide-consolidate-after", "consolidation does not wait", sees(func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration("0s")
		})),
		of("nodepools", "hide-consolidation-policy", "WhenEmpty consolidates busy nodes too", sees(func(pool *karpv1.NodePool) {
			pool.Spec.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized
		})),
		of("nodepools", "hide-template-annotations", "a changed annotation drifts no node", sees(func(pool *karpv1.NodePool) { pool.Spec.Template.Annotations = nil })),
		of("nodeclaims", "drop-expire-after", "no node expires", sees(func(claim *karpv1.NodeClaim) { claim.Spec.ExpireAfter = karpv1.NillableDuration{} })),
		of("poddisruptionbudgets", "hide-pdbs", "nodes are disrupted as if there were no PDB", hides("")),
		of("pods", "hide-pod-do-not-disrupt", "the annotation protects no pod", sees(func(pod *corev1.Pod) { delete(pod.Annotations, karpv1.DoNotDisruptAnnotationKey) })),
		of("nodes", "hide-node-do-not-disrupt", "the annotation protects no Node", sees(func(node *corev1.Node) { delete(node.Annotations, karpv1.DoNotDisruptAnnotationKey) })),
	}
}

func inDraining() []Mutant {
	return []Mutant{
		of("pods", "evictions-as-deletes", "a drain deletes pods, which no PDB can refuse", deletesInsteadOfEvicting),
		of("nodeclaims", "drop-grace-period", "a drain has no deadline", sees(func(claim *karpv1.NodeClaim) { claim.Spec.TerminationGracePeriod = nil })),
		of("pods", "hide-pod-priority", "critical pods are evicted with the others", sees(func(pod *corev1.Pod) { pod.Spec.PriorityClassName = "" })),
		of("volumeattachments", "hide-volume-attachments", "a node goes with its volumes attached", hides("")),
		of("nodes", "drop-disrupted-taint", "a node that is being disrupted takes new pods", patches(func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karpv1.DisruptedTaintKey })
		})),
		of("nodes", "drop-node-finalizer", "a deleted Node goes undrained", patches(func(node *corev1.Node) { node.Finalizers = nil })),
		of("nodeclaims", "drop-finalizer-removal", "a deleted NodeClaim is never removed", swallows("patch", removesFinalizer)),
	}
}

func inProvisioning() []Mutant {
	return []Mutant{
		of("nodeclaims", "duplicate-claims", "each NodeClaim is created twice", createsTwice),
		of("nodepools", "hide-limits", "a NodePool grows past its limits", sees(func(pool *karpv1.NodePool) { pool.Spec.Limits = nil })),
		of("nodepools", "hide-weights", "NodePools are tried by name", sees(func(pool *karpv1.NodePool) { pool.Spec.Weight = nil })),
		of("nodeclaims", "hide-startup-taints", "a node is initialized at once", sees(func(claim *karpv1.NodeClaim) { claim.Spec.StartupTaints = nil })),
		of("daemonsets", "hide-daemonsets", "nodes have no room for daemons", hides("")),
		of("pods", "hide-topology-spread", "nodes are planned without regard to spread", sees(func(pod *corev1.Pod) { pod.Spec.TopologySpreadConstraints = nil })),
		of("pods", "hide-gpu-requests", "a pod that needs a GPU gets any node", sees(func(pod *corev1.Pod) {
			for _, container := range pod.Spec.Containers {
				delete(container.Resources.Requests, gpu.Resource)
				delete(container.Resources.Limits, gpu.Resource)
			}
		})),
	}
}

func inStatus() []Mutant {
	return []Mutant{
		of("nodepools", "freeze-observed-generation", "a NodePool's conditions stay at its first generation", patches(func(pool *karpv1.NodePool) {
			for i := range pool.Status.Conditions {
				pool.Status.Conditions[i].ObservedGeneration = 1
			}
		})),
		of("events", "drop-events", "no event is stored", swallows("create", always)),
	}
}

func inProvider() []Mutant {
	inCloud := func(edit func(*cloud.Config)) interceptor {
		return sees(func(class *kwokv1.KWOKNodeClass) {
			// A config that makes no sense is left for the cloud to refuse.
			if config, err := cloud.ConfigOf(class); err == nil {
				edit(&config)
				_ = config.Annotate(class)
			}
		})
	}
	mutants := []Mutant{
		of("configmaps", "reservations-never-fill", "a reservation's instances are not counted", hides(cloud.ReservationLabel)),
		of("kwoknodeclasses", "reservations-never-offered", "a reservation sits unused", inCloud(func(config *cloud.Config) { config.Reservations = nil })),
		of("kwoknodeclasses", "images-never-drift", "a new image drifts no node", inCloud(func(config *cloud.Config) { config.Image = "" })),
		of("configmaps", "instances-never-end", "a terminated instance runs on", swallows("delete", always)),
	}
	for i := range mutants {
		mutants[i].InProvider = true
	}
	return mutants
}
