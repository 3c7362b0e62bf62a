package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/kwok/stages"
)

// Home is where an exported pod ran.
type Home struct {
	Pod string
	// Claim is empty for a Node that Karpenter does not manage.
	Claim, Node string
	// Annotations are those that the pod is to have, whatever its workload says.
	Annotations map[string]string
}

// homeOf is false for a pod that had no node, or was leaving it.
func (m *maker) homeOf(item check.Item) (Home, bool) {
	pod, decoded := item.Typed.(*corev1.Pod)
	if !decoded || pod.Spec.NodeName == "" || !m.Exported() {
		return Home{}, false
	}
	home := Home{Pod: nameOf(item), Node: pod.Spec.NodeName, Annotations: keptAnnotations(pod.Annotations)}
	for _, condition := range item.At("status.conditions").Parts() {
		if condition.Text("type") == string(corev1.PodReady) && condition.Text("status") == string(corev1.ConditionFalse) {
			home.Annotations[stages.ReadyAnnotation] = "false"
		}
	}
	// A simulated pod is long past a protection that lasts only a while.
	started, _ := time.Parse(time.RFC3339, item.Text("status.startTime"))
	if lasts, err := time.ParseDuration(pod.Annotations[karpv1.DoNotDisruptAnnotationKey]); err == nil && m.Snapshot && started.Add(lasts).After(m.At) {
		home.Annotations[karpv1.DoNotDisruptAnnotationKey] = "true"
	}
	i := slices.IndexFunc(m.claims, func(c Claim) bool { return c.Exported.Node == home.Node })
	switch {
	case item.Has("metadata.deletionTimestamp"):
		if i >= 0 {
			m.claims[i].Exported.Ending = append(m.claims[i].Exported.Ending, keyOf(item))
		}
		return Home{}, false
	case i >= 0:
		home.Claim = m.claims[i].Name
	case !lo.HasKey(m.nodes, home.Node):
		m.nodes[home.Node] = check.Item{}
		m.addOtherNode(home.Node)
	}
	return home, true
}

// addOtherNode makes a node that Karpenter does not manage. If the export does not describe it, it takes no pods but its own.
func (m *maker) addOtherNode(name string) {
	subject := Subject{m.nodes[name].Position, "Node " + name}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"kwok.x-k8s.io/node": "fake"}}}
	exported, described := m.nodes[name].Typed.(*corev1.Node)
	if described {
		node.Labels = m.words.labels(lo.OmitBy(exported.Labels, func(key, _ string) bool {
			return domainOf(key) == poolKind.Group && key != karpv1.CapacityTypeLabelKey
		}), unsaid)
		node.Spec.Unschedulable, node.Status.Allocatable = exported.Spec.Unschedulable, read[corev1.Node](m, m.nodes[name]).Status.Allocatable
		node.Spec.Taints = lo.Reject(exported.Spec.Taints, func(taint corev1.Taint, _ int) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") })
		m.substitute(subject, "it is not Karpenter's, so it stays as it is, and its cost is not counted")
	} else {
		node.Spec.Unschedulable, node.Status.Allocatable = true, corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1k")}
		m.substitute(subject, "the input has neither it nor its NodeClaim, so it keeps its pods, takes no others, and its cost is not counted")
	}
	node.Status.Capacity = node.Status.Allocatable
	m.OtherNodes = append(m.OtherNodes, node)
}
