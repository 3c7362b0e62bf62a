package fault

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// These mutants are for the invariants to catch, in any spec.

func inController() []Mutant {
	var patched atomic.Int64
	return []Mutant{
		of("nodepools", "panic-on-pool", "a reconcile panics once a NodePool has a node", sees(func(pool *karpv1.NodePool) {
			if spec := &pool.Spec.Template.Spec; !pool.Status.Resources.Cpu().IsZero() {
				spec.Requirements = append(spec.Requirements, karpv1.NodeSelectorRequirementWithMinValues{Key: "example.com/tier", Operator: corev1.NodeSelectorOpGt})
			}
		})),
		of("nodepools", "rehash-for-ever", "a NodePool's hash is written over and over", both(
			sees(func(pool *karpv1.NodePool) {
				if round, _ := strconv.Atoi(pool.Annotations["example.com/round"]); round%500 != 499 {
					delete(pool.Annotations, karpv1.NodePoolHashAnnotationKey)
				}
			}),
			patches(func(pool *karpv1.NodePool) {
				if pool.Annotations[karpv1.NodePoolHashAnnotationKey] != "" {
					pool.Annotations["example.com/round"] = strconv.FormatInt(patched.Add(1), 10)
				}
			}))),
	}
}

func inMetrics() []Mutant {
	var scrapes atomic.Int64
	created := regexp.MustCompile(`(?m)^(karpenter_nodeclaims_created_total\{.*\}) .*$`)
	return []Mutant{
		of("pods", "pods-from-the-future", "a pod's start takes a negative time", sees(func(pod *corev1.Pod) {
			pod.CreationTimestamp.Time = pod.CreationTimestamp.Add(time.Hour)
		})),
		{Name: "counters-fall", Fault: "the count of created NodeClaims falls with each scrape", scraped: func(scrape []byte) []byte {
			return created.ReplaceAll(scrape, fmt.Appendf(nil, "$1 %d", 1e6-scrapes.Add(1)))
		}},
		of("pods", "hide-pod-deletions", "a pod's series outlive it", hidesDeletions),
		of("nodepools", "double-usage", "a NodePool's usage counts its CPUs twice", sees(func(pool *karpv1.NodePool) {
			if cpus, counted := pool.Status.Resources[corev1.ResourceCPU]; counted {
				cpus.Add(cpus)
				pool.Status.Resources[corev1.ResourceCPU] = cpus
			}
		})),
		of("nodeclaims", "price-all-as-spot", "an on-demand node is costed at the spot price", sees(func(claim *karpv1.NodeClaim) {
			if claim.Labels[karpv1.CapacityTypeLabelKey] != "" {
				claim.Labels[karpv1.CapacityTypeLabelKey] = karpv1.CapacityTypeSpot
			}
		})),
	}
}

func inPlans() []Mutant {
	return []Mutant{
		of("nodeclaims", "launch-too-small", "a NodeClaim lists only a type that is too small for its requests", launchesOnly("c-1x-amd64-linux")),
		of("pods", "hide-host-ports", "pods that want one port are planned onto one node", sees(func(pod *corev1.Pod) {
			for i := range pod.Spec.Containers {
				pod.Spec.Containers[i].Ports = nil
			}
		})),
		of("nodepools", "hide-pool-deletion", "a NodePool that is being deleted still launches", sees(func(pool *karpv1.NodePool) { pool.DeletionTimestamp = nil })),
		of("nodes", "invalid-node-label", "a Node's patch has a label that is not valid", patches(func(node *corev1.Node) {
			if node.Labels[karpv1.NodeInitializedLabelKey] != "" {
				node.Labels["example.com/note"] = "not a value"
			}
		})),
		of("pods", "delete-without-grace", "a drain's deadline removes pods at once", rewrites("delete", func(options *metav1.DeleteOptions) { options.GracePeriodSeconds = new(int64(0)) })),
		of("pods", "hide-pending-pods", "a pod gets no node", sees(func(pod *corev1.Pod) {
			pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable })
		})),
	}
}

func inThrift() []Mutant {
	return []Mutant{
		of("nodeclaims", "launch-too-large", "every NodeClaim lists only a large type, so consolidation replaces like with like", launchesOnly("c-8x-amd64-linux")),
		of("pods", "hide-running-requests", "a running pod seems to fit anywhere", sees(func(pod *corev1.Pod) {
			if pod.Spec.NodeName != "" {
				pod.Spec.Containers[0].Resources, pod.Status.ContainerStatuses, pod.Status.Resources = corev1.ResourceRequirements{}, nil, nil
			}
		})),
		of("pods", "hide-running-selectors", "a running pod seems free to go to any node", sees(func(pod *corev1.Pod) {
			if pod.Spec.NodeName != "" {
				pod.Spec.NodeSelector = nil
			}
		})),
		of("nodeclaims", "always-drifted", "every node is replaced as soon as it is ready", sees(func(claim *karpv1.NodeClaim) {
			if claim.Annotations[karpv1.NodePoolHashAnnotationKey] != "" {
				claim.Annotations[karpv1.NodePoolHashAnnotationKey] = "0"
			}
		})),
		of("pods", "evict-tolerating-pods", "pods that come back to a draining node are evicted again and again", sees(func(pod *corev1.Pod) {
			pod.Spec.Tolerations = slices.DeleteFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == karpv1.DisruptedTaintKey })
		})),
	}
}

func launchesOnly(instanceType string) interceptor {
	return rewrites("create", func(claim *karpv1.NodeClaim) {
		for i := range claim.Spec.Requirements {
			if requirement := &claim.Spec.Requirements[i]; requirement.Key == corev1.LabelInstanceTypeStable {
				requirement.Values = []string{instanceType}
			}
		}
	})
}
