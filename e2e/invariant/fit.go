package invariant

import (
	"regexp"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// providersLabel matches the labels that a provider or Karpenter gives a node. A NodePool gives it any other.
var providersLabel = regexp.MustCompile(`^[^/]*(kubernetes\.io|k8s\.io|karpenter|k8s\.aws)[^/]*/`)

// offeringFor finds a machine that a NodePool may launch and that is sure to take a pod. Where that cannot be told, it finds none.
func (r *run) offeringFor(pod *corev1.Pod, pool *karpv1.NodePool) (offering, bool) {
	requests, certain := r.needsOf(pod)
	if !certain {
		return offering{}, false
	}
	class := pool.Spec.Template.Spec.NodeClassRef
	return lo.Find(r.offerings[classRef{class.Kind, class.Name}], func(o offering) bool {
		return holds(o.allocatable, requests) && r.withinLimits(pool, o) && slices.ContainsFunc(labelChoices(pool, o), func(labels map[string]string) bool { return selects(pod, labels) })
	})
}

func holds(room, requests corev1.ResourceList) bool {
	return lo.EveryBy(lo.Keys(requests), func(name corev1.ResourceName) bool { return new(room[name]).Cmp(requests[name]) >= 0 })
}

func add(total, more corev1.ResourceList) {
	for name, quantity := range more {
		sum := total[name].DeepCopy()
		sum.Add(quantity)
		total[name] = sum
	}
}

// needsOf returns the most that a pod's node must hold. That is not certain if volumes, devices or the pods of other nodes have a say.
func (r *run) needsOf(pod *corev1.Pod) (_ corev1.ResourceList, certain bool) {
	spec := pod.Spec
	claimsVolume := slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	spreads := slices.ContainsFunc(spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool {
		return c.WhenUnsatisfiable == corev1.DoNotSchedule && c.TopologyKey != corev1.LabelHostname
	})
	follows := spec.Affinity != nil && spec.Affinity.PodAffinity != nil && len(spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0
	if claimsVolume || spreads || follows || len(spec.ResourceClaims) > 0 || r.kinds.Has("LimitRange") || slices.ContainsFunc(existingOf[corev1.Pod](r, "Pod"), repelsBeyondItsNode) {
		return nil, false
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, daemons := range existingOf[appsv1.DaemonSet](r, "DaemonSet") {
		daemon := &corev1.Pod{Spec: daemons.Spec.Template.Spec}
		if usesHostPort(daemon) && usesHostPort(pod) {
			return nil, false
		}
		// A template has no requests where it has only limits.
		add(requests, resourcehelper.PodRequests(daemon, resourcehelper.PodResourcesOptions{}))
		add(requests, resourcehelper.PodLimits(daemon, resourcehelper.PodResourcesOptions{}))
	}
	return requests, true
}

func repelsBeyondItsNode(pod *corev1.Pod) bool {
	affinity := pod.Spec.Affinity
	return affinity != nil && affinity.PodAntiAffinity != nil && slices.ContainsFunc(affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution,
		func(term corev1.PodAffinityTerm) bool { return term.TopologyKey != corev1.LabelHostname })
}

func usesHostPort(pod *corev1.Pod) bool {
	return pod.Spec.HostNetwork || slices.ContainsFunc(slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port corev1.ContainerPort) bool { return port.HostPort != 0 })
	})
}

func (r *run) withinLimits(pool *karpv1.NodePool, o offering) bool {
	const nodes = "nodes"
	machines := r.machinesOf(r.pools[pool.Name])
	total := corev1.ResourceList{nodes: *resource.NewQuantity(int64(len(machines)+1), resource.DecimalSI)}
	add(total, o.capacity)
	for _, m := range lo.Ternary(len(pool.Spec.Limits) > 0, machines, nil) {
		add(total, decode[karpv1.NodeClaim](m.change).Status.Capacity)
	}
	return lo.EveryBy(lo.Keys(pool.Spec.Limits), func(name corev1.ResourceName) bool {
		_, known := o.capacity[name]
		return (known || name == nodes) && new(total[name]).Cmp(pool.Spec.Limits[name]) <= 0
	})
}

// labelChoices returns the sets of labels with which a NodePool is sure to be able to launch an offering.
func labelChoices(pool *karpv1.NodePool, o offering) []map[string]string {
	choices := []map[string]string{lo.Assign(pool.Spec.Template.Labels, o.labels, map[string]string{karpv1.NodePoolLabelKey: pool.Name})}
	for key, value := range pool.Spec.Template.Labels {
		if own, has := o.labels[key]; has && own != value || !has && providersLabel.MatchString(key) {
			return nil
		}
	}
	for key, requirements := range lo.GroupBy(pool.Spec.Template.Spec.Requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) string { return r.Key }) {
		choices = lo.FlatMap(choices, func(labels map[string]string, _ int) []map[string]string { return meeting(labels, key, requirements) })
	}
	return choices
}

// meeting returns the ways in which labels can be made to meet the requirements on one key.
func meeting(labels map[string]string, key string, requirements []karpv1.NodeSelectorRequirementWithMinValues) (ways []map[string]string) {
	values := lo.FlatMap(requirements, func(r karpv1.NodeSelectorRequirementWithMinValues, _ int) []string {
		return lo.Ternary(r.Operator == corev1.NodeSelectorOpIn, r.Values, nil)
	})
	if value, has := labels[key]; has {
		values = []string{value}
	} else if providersLabel.MatchString(key) {
		return nil
	}
	for _, value := range lo.Uniq(values) {
		if lo.EveryBy(requirements, func(r karpv1.NodeSelectorRequirementWithMinValues) bool {
			return r.MinValues == nil && admits(r, value)
		}) {
			ways = append(ways, lo.Assign(labels, map[string]string{key: value}))
		}
	}
	return ways
}

// selects reports whether a pod accepts a node with these labels, and asks about no other that the node may have.
func selects(pod *corev1.Pod, labels map[string]string) bool {
	asked := lo.Keys(pod.Spec.NodeSelector)
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil && affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			if len(term.MatchFields) > 0 {
				return false
			}
			asked = append(asked, lo.Map(term.MatchExpressions, func(r corev1.NodeSelectorRequirement, _ int) string { return r.Key })...)
		}
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}}) // a malformed term matches nothing
	return matches && !slices.ContainsFunc(asked, func(key string) bool { return !lo.HasKey(labels, key) && providersLabel.MatchString(key) })
}
