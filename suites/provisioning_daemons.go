package suites

import (
	"context"
	"fmt"
	"path"
	"time"

	. "github.com/onsi/ginkgo/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "provisioning/daemonset-overhead",
	Title:    "A new node has room for its DaemonSets, but requests that a LimitRange gives them count only once a daemon pod exists",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl, e2e.Metrics},
	AnyClock: true,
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
		ownDaemon.Spec.Template.Spec.Containers[0].Resources.Limits[corev1.ResourceMemory] = resource.MustParse("2Gi")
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

		By("seeing Karpenter decline a pod that fits a type only without the daemon, and give their sum")
		bulky := fixtures.Pod("bulky", fixtures.On(own), fixtures.CPU("3"))
		bulky.Spec.Containers[0].Resources.Limits[corev1.ResourceCPU] = resource.MustParse("3")
		s.Create(ctx, bulky)
		s.Await(ctx, bulky, reconcile.Event("FailedScheduling", `"cpu":"4200m"`))
		s.Never(ctx, bulky, reconcile.Event("FailedScheduling", "max="))
		s.Delete(ctx, bulky)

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

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/daemonset-or-terms",
	Area:  "provisioning",
	Title: "A node has room for a DaemonSet if any term of its required node affinity matches, and not if none does",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1727, Releases: "1.0 - 1.1.0", Summary: "Only the first term of a DaemonSet's node affinity is read",
		Symptom: `to request 4500m cpu, but it requests 1500m`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		overlooksDaemonOn(s, "1.0 - 1.1.0")
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone))
		// No two sets of these add up to the same, so a NodeClaim's request tells which were counted.
		matching := []*appsv1.DaemonSet{
			fixtures.DaemonSet("first", fixtures.CPU("500m"), inAnyOfZones(fixtures.Zone, fixtures.ZoneB)),
			fixtures.DaemonSet("second", fixtures.CPU("2"), inAnyOfZones(fixtures.ZoneB, fixtures.Zone)),
			fixtures.DaemonSet("third", fixtures.CPU("1"), inAnyOfZones(fixtures.ZoneB, fixtures.ZoneC, fixtures.Zone)),
		}
		s.Create(ctx, matching[0], matching[1], matching[2], fixtures.DaemonSet("none", fixtures.CPU("4"), inAnyOfZones(fixtures.ZoneB, fixtures.ZoneC)))
		createPoolsUntilReady(ctx, s, pool)

		By("running a pod of one CPU")
		running := createAndAwait(ctx, s, podOfOneCPU(pool))
		s.Expect(ctx, running.Claim, reconcile.Requests(corev1.ResourceCPU, "4500m"))
		for _, daemon := range matching {
			awaitDaemonRunningOn(ctx, s, daemon, running.Node)
		}

		By("running another in a zone that two of the running DaemonSets do not match")
		// Karpenter now goes by their running pods, whose own affinity names only their node.
		s.RestartKarpenter(ctx)
		// The weight keeps it clear of known/daemonset-terms-across-pools.
		elsewhere := fixtures.NodePool("elsewhere", fixtures.Weight(10), fixtures.Require(corev1.LabelTopologyZone, fixtures.ZoneC))
		createPoolsUntilReady(ctx, s, elsewhere)
		s.Expect(ctx, createAndAwait(ctx, s, fixtures.Pod("far", fixtures.On(elsewhere), fixtures.CPU("1"))).Claim, reconcile.Requests(corev1.ResourceCPU, "6"))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/daemonset-terms-across-pools",
	Area:  "provisioning",
	Title: "A DaemonSet whose node affinity has a term for each of two NodePools gets room in both",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 1727, Releases: "1.0 - 1.1.0", Summary: "Only the first term of a DaemonSet's node affinity is read",
		Symptom: `^expected NodeClaim heavy-\w+ to request 3 cpu, but it requests 1$`,
	}, {
		Releases: ">=1.1.1", Summary: "A term that one NodePool does not match is dropped for the NodePools after it too, whose nodes then lack room for the DaemonSet",
		Symptom: `^expected NodeClaim light-\w+ to request 3 cpu, but it requests 1$`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Karpenter takes the NodePool with the higher weight first.
		heavy := fixtures.NodePool("heavy", fixtures.Weight(20), fixtures.Require(corev1.LabelTopologyZone, fixtures.ZoneB))
		light := fixtures.NodePool("light", fixtures.Weight(10), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone))
		daemon := fixtures.DaemonSet("daemon", fixtures.CPU("2"), inAnyOfZones(fixtures.Zone, fixtures.ZoneB))
		s.Create(ctx, daemon)
		createPoolsUntilReady(ctx, s, heavy, light)

		By("creating a pod of one CPU for each NodePool")
		s.Create(ctx, podOfOneCPU(heavy), podOfOneCPU(light))
		for _, pool := range []*karpv1.NodePool{heavy, light} {
			claim := s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pool), reconcile.True("Registered"))[0]
			s.Expect(ctx, claim, reconcile.Requests(corev1.ResourceCPU, "3"))
			awaitDaemonRunningOn(ctx, s, daemon, nodeNamedBy(ctx, s, claim))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/daemonset-overhead",
	Area:  "provisioning",
	Title: "A node has room for a DaemonSet that selects the label which Karpenter adds on initialization, or on registration",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2161, Releases: "<=1.13", Summary: "A DaemonSet that selects karpenter.sh/initialized or karpenter.sh/registered is not counted",
		Symptom: `^expected Node \S+ to have the label node.kubernetes.io/instance-type=\S+, but it has node.kubernetes.io/instance-type=`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		overlooksDaemonOn(s, "<=1.13")
		for _, label := range []string{karpv1.NodeInitializedLabelKey, karpv1.NodeRegisteredLabelKey} {
			By("running a pod that fits the small type only without a DaemonSet that selects " + label)
			pool := fixtures.NodePool(path.Base(label), fixtures.InstanceTypes(s.Small().Name, s.Large().Name))
			daemon := fixtures.DaemonSet(pool.Name+"-daemon", fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)), fixtures.Selecting(label, "true"))
			s.Create(ctx, daemon)
			createPoolsUntilReady(ctx, s, pool)
			running := createAndAwait(ctx, s, fixtures.Pod(pool.Name, fixtures.On(pool), fixtures.CPU(s.Small().CPU(50))))
			s.Expect(ctx, running.Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, s.Large().Name))
			awaitDaemonRunningOn(ctx, s, daemon, running.Node)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/daemonset-overhead-by-type",
	Area:  "provisioning",
	Title: "A DaemonSet that selects one instance type is counted against that type alone",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	Differences: []e2e.Difference{
		{Releases: "<=1.13", Behaviour: "It is counted against every type of a NodePool that offers that one"},
	},
	Caveat:   "Another DaemonSet runs on every type. If a type has none, Karpenter at random adds another type's daemons to the NodeClaim's requests, and the AWS provider then passes over the type.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		nodeBesideDaemonOf := func(name, daemonType string) *corev1.Node {
			GinkgoHelper()
			pool := fixtures.NodePool(name, fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith8CPUs))
			s.Create(ctx, fixtures.DaemonSet(name+"-agent", fixtures.On(pool), fixtures.CPU("100m")))
			s.Create(ctx, fixtures.DaemonSet(name+"-daemon", fixtures.On(pool), fixtures.CPU("1500m"), fixtures.Selecting(corev1.LabelInstanceTypeStable, daemonType)))
			createPoolsUntilReady(ctx, s, pool)
			return createAndAwait(ctx, s, podOfOneCPU(pool)).Node
		}

		By("seeing a daemon for the small type push a pod onto the large one")
		s.Expect(ctx, nodeBesideDaemonOf("crowded", fixtures.TypeWith2CPUs), reconcile.HasLabel(corev1.LabelInstanceTypeStable, fixtures.TypeWith8CPUs))

		By("seeing whether a daemon for the large type leaves it on the small one")
		wanted := fixtures.TypeWith2CPUs
		if s.On("<=1.13") {
			wanted = fixtures.TypeWith8CPUs
		}
		s.Expect(ctx, nodeBesideDaemonOf("roomy", fixtures.TypeWith8CPUs), reconcile.HasLabel(corev1.LabelInstanceTypeStable, wanted))
		if s.On("<=1.13") {
			return
		}

		By("seeing a NodeClaim request the least of each resource that the daemons of its types need")
		mixed := fixtures.NodePool("mixed", fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith8CPUs))
		s.Create(ctx, fixtures.DaemonSet("on-small", fixtures.On(mixed), onType(fixtures.TypeWith2CPUs), fixtures.CPU("200m"), fixtures.Memory("512Mi")),
			fixtures.DaemonSet("on-large", fixtures.On(mixed), onType(fixtures.TypeWith8CPUs), fixtures.CPU("500m"), fixtures.Memory("256Mi")))
		createPoolsUntilReady(ctx, s, mixed)
		s.Expect(ctx, createAndAwait(ctx, s, podOfOneCPU(mixed)).Claim, reconcile.Requests(corev1.ResourceCPU, "1200m"), reconcile.Requests(corev1.ResourceMemory, "256Mi"))
		large, giant := fixtures.Pod("large", fixtures.On(mixed), fixtures.CPU("3")), fixtures.Pod("giant", fixtures.On(mixed), fixtures.CPU("10"))
		s.Create(ctx, large, giant)
		s.Expect(ctx, s.AwaitRunning(ctx, large).Claim, reconcile.Requests(corev1.ResourceCPU, "3500m"))
		s.Await(ctx, giant, reconcile.Event("FailedScheduling", `min={"cpu":"10200m","memory":"256Mi"`, `max={"cpu":"10500m","memory":"512Mi"`))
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

func podOfOneCPU(pool *karpv1.NodePool) *corev1.Pod {
	return fixtures.Pod(pool.Name, fixtures.On(pool), fixtures.CPU("1"))
}

// inAnyOfZones gives the pods a required node affinity with a term for each zone.
func inAnyOfZones(zones ...string) fixtures.PodOption {
	return fixtures.Requiring(fixtures.AnyOfZones(zones...).NodeSelectorTerms...)
}

// overlooksDaemonOn is for the releases with a known issue by which a DaemonSet is left out of a plan.
func overlooksDaemonOn(s *e2e.Scenario, releases e2e.Releases) {
	GinkgoHelper()
	if s.On(releases) {
		s.Waive(invariant.Scheduled, "the DaemonSet that was overlooked may reach the node before the pod")
	}
}
