package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "provisioning/daemonset-overhead",
	Title: "A new node has room for its DaemonSets, but requests that a LimitRange gives them count only once a daemon pod exists",
	Takes: 25 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl, e2e.Metrics},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		sizes := fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs)
		own, byLimit, byRequest := fixtures.NodePool("own", sizes), fixtures.NodePool("by-limit", sizes), fixtures.NodePool("by-request", sizes)
		// The LimitRange covers the whole namespace, so each of its two defaults has a resource to itself.
		defaults := &corev1.LimitRange{
			ObjectMeta: metav1.ObjectMeta{Name: "defaults"},
			Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
				Type:           corev1.LimitTypeContainer,
				Default:        corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1500m")},
				DefaultRequest: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("3Gi")},
			}}},
		}
		noCPURequest := func(pod *corev1.PodTemplateSpec) {
			delete(pod.Spec.Containers[0].Resources.Requests, corev1.ResourceCPU)
		}
		ownDaemon := fixtures.DaemonSet("own", fixtures.On(own), fixtures.CPU("1200m"), fixtures.Memory("1Gi"))
		limitDaemon := fixtures.DaemonSet("by-limit", fixtures.On(byLimit), noCPURequest, fixtures.Memory("1Gi"))
		requestDaemon := fixtures.DaemonSet("by-request", fixtures.On(byRequest), fixtures.CPU("100m"))
		s.Create(ctx, defaults, ownDaemon, limitDaemon, requestDaemon)
		createPoolsUntilReady(ctx, s, own, byLimit, byRequest)

		workload := func(name string, pool *karpv1.NodePool) *corev1.Pod {
			return fixtures.Pod(name, fixtures.On(pool), fixtures.CPU("1"), fixtures.Memory("2Gi"))
		}
		expectSizedFor := func(pod *corev1.Pod, daemon *appsv1.DaemonSet, cpu, memory, instanceType string) {
			GinkgoHelper()
			running := s.AwaitRunning(ctx, pod)
			s.Expect(ctx, running.Claim, reconcile.Requests(corev1.ResourceCPU, cpu), reconcile.Requests(corev1.ResourceMemory, memory),
				reconcile.Requests(corev1.ResourcePods, "2"), reconcile.HasLabel(corev1.LabelInstanceTypeStable, instanceType))
			awaitDaemonRunningOn(ctx, s, daemon, running.Node)
		}

		By("launching each NodePool's first node")
		app := workload("app", own)
		// These leave room for the daemons, of whose true size Karpenter does not know yet.
		limitSeed := fixtures.Pod("limit-seed", fixtures.On(byLimit), fixtures.CPU("100m"), fixtures.Memory("512Mi"))
		requestSeed := fixtures.Pod("request-seed", fixtures.On(byRequest), fixtures.CPU("100m"), fixtures.Memory("512Mi"))
		s.Create(ctx, app, limitSeed, requestSeed)
		expectSizedFor(app, ownDaemon, "2200m", "3Gi", fixtures.TypeWith4CPUs)
		expectSizedFor(limitSeed, limitDaemon, "100m", "1536Mi", fixtures.TypeWith2CPUs)
		expectSizedFor(requestSeed, requestDaemon, "200m", "512Mi", fixtures.TypeWith2CPUs)

		By("having Karpenter read the daemon pods, as it does at its start and then once a minute")
		s.RestartKarpenter(ctx)
		s.AwaitMetricAtLeast(ctx, reconcilesOf("state.daemonset"), 3)

		By("launching nodes for which the defaulted requests count")
		limitApp, requestApp := workload("limit-app", byLimit), workload("request-app", byRequest)
		s.Create(ctx, limitApp, requestApp)
		expectSizedFor(limitApp, limitDaemon, "2500m", "3Gi", fixtures.TypeWith4CPUs)
		expectSizedFor(requestApp, requestDaemon, "1100m", "5Gi", fixtures.TypeWith4CPUs)
	},
})

func awaitDaemonRunningOn(ctx context.Context, s *e2e.Scenario, daemon *appsv1.DaemonSet, node *corev1.Node) {
	GinkgoHelper()
	onNode := reconcile.That("to be on Node "+node.Name, func(pod *corev1.Pod) error {
		if pod.Spec.NodeName != node.Name {
			return fmt.Errorf("its Node is %q", pod.Spec.NodeName)
		}
		return nil
	})
	s.AwaitCount[*corev1.Pod](ctx, 1, reconcile.HasLabel(fixtures.AppLabel, daemon.Name), onNode, reconcile.InPhase(corev1.PodRunning))
}
