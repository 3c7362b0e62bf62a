package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

func needingCPU(name, cpu string) corev1.Container {
	container := fixtures.Pod(name, fixtures.CPU(cpu)).Spec.Containers[0]
	container.Name = name
	return container
}

func initContainer(name, cpu string) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, needingCPU(name, cpu))
	}
}

func sidecar(name, cpu string) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		initContainer(name, cpu)(pod)
		pod.Spec.InitContainers[len(pod.Spec.InitContainers)-1].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
}

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/init-and-sidecars",
	Title:    "A node is sized for a pod's busiest moment: sidecars add to its containers and to later init containers, and a RuntimeClass's overhead comes on top",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		sandbox := &nodev1.RuntimeClass{
			ObjectMeta: metav1.ObjectMeta{Name: "sandbox"}, Handler: "sandbox",
			Overhead: &nodev1.Overhead{PodFixed: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("700m")}},
		}
		s.Create(ctx, sandbox)
		cases := []struct {
			name, cpu string
			options   []fixtures.PodOption
		}{
			{"init", "1500m", []fixtures.PodOption{initContainer("first", "1500m"), initContainer("second", "1")}},
			{"sidecar", "1200m", []fixtures.PodOption{sidecar("proxy", "700m")}},
			{"init-after-sidecar", "2200m", []fixtures.PodOption{sidecar("proxy", "700m"), initContainer("late", "1500m")}},
			{"init-before-sidecar", "1500m", []fixtures.PodOption{initContainer("early", "1500m"), sidecar("proxy", "700m")}},
			{"overhead", "1200m", []fixtures.PodOption{func(pod *corev1.PodTemplateSpec) { pod.Spec.RuntimeClassName = &sandbox.Name }}},
		}
		var pods []*corev1.Pod
		for _, c := range cases {
			pool := fixtures.NodePool(c.name)
			pods = append(pods, fixtures.Pod(c.name, append(c.options, fixtures.On(pool), fixtures.CPU("500m"))...))
			s.Create(ctx, pool, pods[len(pods)-1])
		}
		for i, c := range cases {
			By("seeing the node for " + c.name)
			s.Expect(ctx, s.AwaitRunning(ctx, pods[i]).Claim, reconcile.Requests(corev1.ResourceCPU, c.cpu))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/in-place-resize",
	Title:    "A pod that has grown in place counts at its new size, so the next pod gets a node of its own",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs))
		_, grown := runApp(ctx, s, pool, fixtures.CPU("500m"))

		By("growing the pod from 500m to 1500m")
		// The API server takes a pod whose status has no resources for one whose kubelet cannot resize.
		s.UpdateStatus(ctx, grown.Pod, func(pod *corev1.Pod) { pod.Status.ContainerStatuses[0].Resources = &pod.Spec.Containers[0].Resources })
		s.Resize(ctx, grown.Pod, func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources = needingCPU("app", "1500m").Resources })

		By("adding a pod that would have fitted before")
		next := createAndAwait(ctx, s, fixtures.Pod("next", fixtures.On(pool), fixtures.CPU("1")))
		Expect(next.Node.Name).NotTo(Equal(grown.Node.Name), "the next pod's node")
		s.ExpectUntouched(ctx, grown)
	},
})
