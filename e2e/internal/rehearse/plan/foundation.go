package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

var (
	overlayKind     = schema.GroupKind{Group: poolKind.Group, Kind: "NodeOverlay"}
	foundationKinds = []schema.GroupKind{
		{Kind: "Namespace"}, {Group: "scheduling.k8s.io", Kind: "PriorityClass"}, {Kind: "LimitRange"}, pdbKind, overlayKind,
	}
	builtInNamespaces = []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease}
)

// use notes that a name is needed, unless it is known to be defined.
func use(defined map[string]bool, name string) {
	if !defined[name] {
		defined[name] = false
	}
}

func undefined(defined map[string]bool) []string {
	return slices.Sorted(maps.Keys(lo.OmitByValues(defined, []bool{true})))
}

func (m *maker) addFoundations(items []check.Item) {
	var given []Object
	for _, item := range items {
		if object, kept := m.foundation(item); kept {
			given = append(given, object)
		}
	}
	m.Foundations = []Object{encode(Subject{Object: "Namespace " + Namespace}, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}})}
	for _, name := range lo.Without(undefined(m.namespaces), append(builtInNamespaces, Namespace)...) {
		subject := Subject{Object: "Namespace " + name}
		m.substitute(subject, "it is created, as the input lacks it")
		m.Foundations = append(m.Foundations, encode(subject, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}
	for _, name := range undefined(m.priorities) {
		if !strings.HasPrefix(name, "system-") {
			subject := Subject{Object: "PriorityClass " + name}
			m.substitute(subject, "one of priority 0 is created, as the input lacks it")
			m.Foundations = append(m.Foundations, encode(subject, &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: name}}))
		}
	}
	m.Foundations = slices.Concat(m.Foundations, given, m.storage.objects)
}

func (m *maker) foundation(item check.Item) (_ Object, kept bool) {
	subject, meta := subjectOf(item), metav1.ObjectMeta{Name: nameOf(item)}
	namespaced := func() metav1.ObjectMeta {
		use(m.namespaces, namespaceOf(item))
		return metav1.ObjectMeta{Name: meta.Name, Namespace: namespaceOf(item)}
	}
	switch typed := item.Typed.(type) {
	case *corev1.Namespace:
		// A simulated pod has no security context to meet a standard with.
		meta.Labels = lo.OmitBy(typed.Labels, func(key, _ string) bool { return domainOf(key) == "pod-security.kubernetes.io" })
		m.namespaces[meta.Name] = true
		if !slices.Contains(builtInNamespaces, meta.Name) {
			return encode(subject, &corev1.Namespace{ObjectMeta: meta}), true
		}
	case *schedulingv1.PriorityClass:
		m.priorities[meta.Name] = true
		if !strings.HasPrefix(meta.Name, "system-") {
			return encode(subject, &schedulingv1.PriorityClass{ObjectMeta: meta, Value: typed.Value, GlobalDefault: typed.GlobalDefault, PreemptionPolicy: typed.PreemptionPolicy}), true
		}
	case *corev1.LimitRange:
		return encode(subject, &corev1.LimitRange{ObjectMeta: namespaced(), Spec: typed.Spec}), true
	case *policyv1.PodDisruptionBudget:
		subject.Object = keyOf(item)
		if item.Has("status.disruptionsAllowed") {
			m.Allowed[subject.Object] = int32(countOf(item, "status.disruptionsAllowed", 0))
		}
		return encode(subject, &policyv1.PodDisruptionBudget{ObjectMeta: namespaced(), Spec: typed.Spec}), true
	case nil:
		if item.Kind.GroupKind() == overlayKind {
			return m.overlay(item), true
		}
		m.leaveOut(subject, "it does not read as its kind")
		return Object{}, false
	}
	m.leaveOut(subject, "every cluster has it")
	return Object{}, false
}

func (m *maker) overlay(item check.Item) Object {
	d := m.open(item)
	written := read[struct {
		Spec struct {
			Requirements []karpv1.NodeSelectorRequirementWithMinValues
		}
	}](m, item)
	set(d, "spec.requirements", m.words.requirements(written.Spec.Requirements, m.noter(d.Subject)))
	return d.Object
}
