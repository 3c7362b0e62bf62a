package plan

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

// podsByMaker has the specs of the exported pods that still run and ask for something, by the workload that made them.
func podsByMaker(items []check.Item, all makers) map[string][]*corev1.PodSpec {
	pods := map[string][]*corev1.PodSpec{}
	for _, item := range items {
		if pod := podOf(item); pod != nil && !hasEnded(item) && !item.Has("metadata.deletionTimestamp") && len(requestsOf(&pod.Spec)) > 0 {
			pods[all.of(item)] = append(pods[all.of(item)], &pod.Spec)
		}
	}
	return pods
}

func sizeOf(pod *corev1.PodSpec) string {
	requests := requestsOf(pod)
	return fmt.Sprintf("%s of CPU and %s of memory", requests.Cpu(), requests.Memory())
}

// adoptRequests gives a template what admission gave most of its exported pods, such as a VerticalPodAutoscaler's requests or an injected sidecar.
// A container whose resources a change of manifests edits keeps the edit.
func (m *maker) adoptRequests(w *Workload, template *corev1.PodSpec) {
	pods := m.exportedPods[w.Object.Object]
	if len(pods) == 0 {
		return
	}
	if m.firstTemplates[w.Object.Object] == nil {
		m.firstTemplates[w.Object.Object] = template.DeepCopy()
	}
	alike := lo.PartitionBy(pods, sizeOf)
	first, usual := m.firstTemplates[w.Object.Object], lo.MaxBy(alike, func(a, b []*corev1.PodSpec) bool { return len(a) > len(b) })[0]
	w.Uneven = len(alike) > 1
	if sizeOf(usual) == sizeOf(first) {
		return
	}
	template.Containers = adopted(template.Containers, first.Containers, usual.Containers)
	template.InitContainers = adopted(template.InitContainers, first.InitContainers, usual.InitContainers)
	m.substitute(w.Subject, "its pods get the requests and the added containers of its exported ones, and so ask for %s", sizeOf(template))
}

func adopted(written, first, exported []corev1.Container) []corev1.Container {
	containers := slices.Clone(written)
	for _, running := range exported {
		named := func(c corev1.Container) bool { return c.Name == running.Name }
		before, had := lo.Find(first, named)
		switch i := slices.IndexFunc(containers, named); {
		case i < 0 && !had:
			containers = append(containers, running)
		case i >= 0 && had && equality.Semantic.DeepEqual(containers[i].Resources, before.Resources):
			containers[i].Resources = running.Resources
		}
	}
	return containers
}
