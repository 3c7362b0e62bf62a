package plan

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

const rolloutKind = "Rollout"

// keyOf is like "Deployment shop/web". It has a namespace for any kind.
func keyOf(item check.Item) string { return keyFor(item.Kind.Kind, item, nameOf(item)) }

func keyFor(kind string, beside check.Item, name string) string {
	return fmt.Sprintf("%s %s/%s", kind, namespaceOf(beside), name)
}

func namespaceOf(item check.Item) string { return cmp.Or(item.Namespace(), metav1.NamespaceDefault) }

var scheduledSuffix = regexp.MustCompile(`-\d{8,}$`)

// ownersOf returns an object's controller, and then what its name says that controller may have been made by.
func ownersOf(item check.Item) (keys []string) {
	for _, owner := range item.At("metadata.ownerReferences").Parts() {
		kind, name := owner.Text("kind"), owner.Text("name")
		if owner.Text("controller") != "true" {
			continue
		}
		keys = append(keys, keyFor(kind, item, name))
		for label, maker := range map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "Deployment", "rollouts-pod-template-hash": rolloutKind} {
			if stem, hashed := strings.CutSuffix(name, "-"+item.Text("metadata.labels."+label)); hashed && kind == "ReplicaSet" {
				keys = append(keys, keyFor(maker, item, stem))
			}
		}
		if kind == "Job" && scheduledSuffix.MatchString(name) {
			keys = append(keys, keyFor("CronJob", item, scheduledSuffix.ReplaceAllString(name, "")))
		}
	}
	return keys
}

// makers are the workloads of the input whose pods a simulated cluster makes by itself.
type makers map[string]check.Item

func (m *maker) makersAmong(items []check.Item) makers {
	return lo.KeyBy(lo.Filter(items, func(item check.Item, _ int) bool {
		// In a snapshot a CronJob starts nothing, so its Jobs run for themselves.
		return slices.Contains(workloadKinds, item.Kind.GroupKind()) && !hasEnded(item) && item.Kind.Kind != "Pod" && (item.Kind.Kind != "CronJob" || !m.Snapshot) ||
			item.Kind.Kind == rolloutKind
	}), keyOf)
}

// of returns the topmost one that has made an object, or "".
func (k makers) of(item check.Item) (top string) {
	// A CronJob's pod is the deepest. The bound also ends a ring of owners.
	for range 2 {
		owner, found := lo.Find(ownersOf(item), func(key string) bool { return lo.HasKey(k, key) })
		if !found {
			break
		}
		top, item = owner, k[owner]
	}
	return top
}

// addOrphans runs the pods whose controller is not simulated, such as an operator's, under one of Kubernetes that acts much like it.
func (m *maker) addOrphans(pods []check.Item) {
	groups := map[string]int{}
	for _, alike := range lo.PartitionBy(pods, m.likeness) {
		first, owner := alike[0], lo.LastOrEmpty(ownersOf(alike[0]))
		subject := Subject{first.Position, owner}
		if groups[owner]++; groups[owner] > 1 {
			subject.Object = fmt.Sprintf("%s (%d)", owner, groups[owner])
		}
		pod, _ := first.Typed.DeepCopyObject().(*corev1.Pod) // only these are orphans
		for _, other := range alike {
			pod.Labels = lo.PickBy(pod.Labels, func(key, value string) bool { return podOf(other).Labels[key] == value })
		}
		pod.Spec.NodeName = ""
		w := &Workload{Homes: lo.FilterMap(alike, func(item check.Item, _ int) (Home, bool) { return m.homeOf(item) })}
		m.substitute(subject, "it is not run itself, and is taken to replace each of its exported pods with one like it")
		m.add(w, subject, m.standIn(subject, namespaceOf(first), metav1.GetControllerOf(pod).Kind, corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, len(alike)), nil)
		w.Named = false
	}
}

func podOf(item check.Item) *corev1.Pod {
	pod, _ := item.Typed.(*corev1.Pod)
	return pod
}

// likeness is the same for pods that one template can stand for.
func (m *maker) likeness(item check.Item) string {
	pod := podOf(item)
	selecting := lo.Filter(m.pdbs, func(pdb check.Item, _ int) bool {
		typed, decoded := pdb.Typed.(*policyv1.PodDisruptionBudget)
		if !decoded || namespaceOf(pdb) != namespaceOf(item) {
			return false
		}
		selector, err := metav1.LabelSelectorAsSelector(typed.Spec.Selector)
		return err == nil && selector.Matches(labels.Set(pod.Labels))
	})
	requests := requestsOf(&pod.Spec)
	return fmt.Sprint(lo.LastOrEmpty(ownersOf(item)), requests.Cpu(), requests.Memory(), pod.Spec.NodeSelector, pod.Annotations[karpv1.DoNotDisruptAnnotationKey],
		lo.Map(selecting, func(pdb check.Item, _ int) string { return pdb.Name() }))
}

// standIn returns a built-in workload for a controller of some kind.
func (m *maker) standIn(subject Subject, namespace, kind string, template corev1.PodTemplateSpec, replicas int) client.Object {
	name := idFor("stand-in", subject.Object)
	meta, own := metav1.ObjectMeta{Namespace: namespace, Name: name}, map[string]string{WorkloadAnnotation: name}
	template.ObjectMeta = metav1.ObjectMeta{Labels: lo.Assign(lo.OmitByKeys(template.Labels, serverLabels), own), Annotations: template.Annotations}
	selector, count := &metav1.LabelSelector{MatchLabels: own}, new(int32(replicas))
	if kind == "Job" {
		return &batchv1.Job{ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: count, Template: template}}
	}
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	switch {
	case kind == "DaemonSet":
		// That of an exported pod names its node.
		template.Spec.Affinity = nil
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
	case kind != "" && kind != "ReplicaSet" && slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return m.storage.isZonal(namespace, v) }):
		template.Spec.Volumes = nil
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: count, Selector: selector, Template: template, PodManagementPolicy: appsv1.ParallelPodManagement,
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}},
		}}
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: count, Selector: selector, Template: template}}
}

// addCustom runs the pods that a custom kind spells out, unless the input has what its controller made of them.
func (m *maker) addCustom(item check.Item, all makers, owners map[string]bool, scalers autoscalers) {
	subject, templates := Subject{item.Position, keyOf(item)}, item.Templates
	if deployment, borrowed := all[borrowedBy(item)].Typed.(*appsv1.Deployment); borrowed {
		templates = []check.Template{{PodTemplateSpec: deployment.Spec.Template, Replicas: countOf(item, "spec.replicas", 1)}}
	}
	switch {
	case item.Kind.Kind != rolloutKind && owners[subject.Object]:
		m.leaveOut(subject, "what it has made is in the input, and runs in its place")
		return
	case !item.RunsPods:
		m.leaveOut(subject, notSimulated)
	case len(templates) == 0:
		m.doNotRehearse(subject, "its controller is not simulated; export its pods, or the workloads that it makes")
	}
	for i, template := range templates {
		part := subject
		if len(templates) > 1 {
			part.Object = fmt.Sprintf("%s (%d)", subject.Object, i+1)
		}
		if template.Replicas < 0 {
			m.doNotRehearse(part, "it does not say how many pods it has; export them")
			continue
		}
		m.substitute(subject, "its pods run as those of a Deployment")
		w := &Workload{sized: item.Has("spec.replicas") || len(templates) > 1}
		m.add(w, part, m.standIn(part, namespaceOf(item), "", *template.DeepCopy(), template.Replicas), scalers)
	}
}

// borrowedBy names the Deployment from which a Rollout takes its pods.
func borrowedBy(item check.Item) string {
	if item.Kind.Kind != rolloutKind || !item.Has("spec.workloadRef") {
		return ""
	}
	return keyFor(cmp.Or(item.Text("spec.workloadRef.kind"), "Deployment"), item, item.Text("spec.workloadRef.name"))
}
