package suites

import (
	"context"
	"maps"
	"strconv"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/topology-spread",
	Title:    "Pods that must spread over zones or hosts get a node in each",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		zones := []string{s.Zone(0), s.Zone(1), s.Zone(2)}
		zonal, hosts := fixtures.NodePool("zonal", fixtures.InstanceTypes(s.Small().Name), fixtures.Require(corev1.LabelTopologyZone, zones...)), fixtures.NodePool("hosts")
		// kube-scheduler knows only the zones that have a Node, and would put all of these on the first if they fitted.
		byZone := fixtures.Replicated("by-zone", 3, fixtures.On(zonal), fixtures.CPU(s.Small().CPU(60)), fixtures.Spread(corev1.LabelTopologyZone, 1, 1))
		byHost := fixtures.Replicated("by-host", 4, fixtures.On(hosts), fixtures.Spread(corev1.LabelHostname, 1, 4))
		createPending(ctx, s, 7, byZone, byHost)
		s.Create(ctx, zonal, hosts)

		By("seeing one NodeClaim and one pod in each zone")
		running := s.AwaitAllRunning(ctx, byZone)
		Expect(zonesPinnedIn(ctx, s, zonal)).To(ConsistOf(zones), "the zones of the NodeClaims")
		Expect(podsByNodeLabel(running, corev1.LabelTopologyZone)).To(HaveEach(1), "pods in each zone")

		By("seeing one NodeClaim and one pod for each host")
		Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, byHost), corev1.LabelHostname)).To(HaveEach(1), "pods on each node")
		Expect(podsPlannedIn(ctx, s, hosts)).To(ConsistOf(1, 1, 1, 1), "the pods that each NodeClaim was made for")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/pod-affinity",
	Title:    "Pods with required anti-affinity get a node each, and a pod with required zone affinity gets a node in the zone of its peer",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		separate, together := fixtures.NodePool("separate"), fixtures.NodePool("together", fixtures.InstanceTypes(s.Small().Name))
		loners := fixtures.Replicated("loners", 3, fixtures.On(separate), fixtures.OnePerNode())
		peer := fixtures.Pod("peer", fixtures.On(together), fixtures.CPU(s.Small().CPU(60)), fixtures.Selecting(corev1.LabelTopologyZone, s.Zone(2)))
		createPending(ctx, s, 4, loners, peer)
		s.Create(ctx, separate, together)

		By("seeing a NodeClaim for each anti-affine pod")
		Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, loners), corev1.LabelHostname)).To(HaveEach(1), "pods on each node")
		Expect(podsPlannedIn(ctx, s, separate)).To(ConsistOf(1, 1, 1), "the pods that each NodeClaim was made for")

		By("adding a pod that must share its peer's zone, and is too large to share its node")
		s.AwaitRunning(ctx, peer)
		follower := fixtures.Pod("follower", fixtures.On(together), fixtures.CPU(s.Small().CPU(60)))
		follower.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelTopologyZone, LabelSelector: metav1.SetAsLabelSelector(peer.Labels)},
		}}}
		added := s.Create(ctx, follower)
		s.Expect(ctx, s.AwaitRunning(ctx, follower).Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, s.Zone(2)).After(added))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/default-spread",
	Title:    "Default spread constraints in SCHEDULER_CONFIG apply to the pods of a Deployment or Service that have none of their own",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KarpenterControl},
	Releases: ">=1.15",
	Settings: []e2e.Setting{{Name: "SCHEDULER_CONFIG", Value: `{"podTopologySpread": {"defaultConstraints": [` +
		`{"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}, ` +
		`{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}]}}`}},
	Caveat:   "kube-scheduler runs without these defaults, so a pass shows which nodes Karpenter launches, and not where the pods land.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		deployed, served, bare, own := fixtures.NodePool("deployed"), fixtures.NodePool("served"), fixtures.NodePool("bare"), fixtures.NodePool("own")
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "served"},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{fixtures.AppLabel: "served"}, Ports: []corev1.ServicePort{{Port: 80}}},
		}
		workloads := []client.Object{
			fixtures.Replicated("deployed", 3, fixtures.On(deployed)),
			fixtures.Replicated("own", 3, fixtures.On(own), fixtures.Spread(corev1.LabelHostname, 2, 1)),
		}
		for _, pool := range []*karpv1.NodePool{served, bare} {
			for i := range 3 {
				pod := fixtures.Pod(pool.Name, fixtures.On(pool))
				pod.Name += "-" + strconv.Itoa(i)
				workloads = append(workloads, pod)
			}
		}

		By("creating the NodePools once three pods of each kind are pending")
		s.Create(ctx, service)
		createPending(ctx, s, 12, workloads...)
		s.Create(ctx, deployed, served, bare, own)
		for _, workload := range workloads {
			s.AwaitAllRunning(ctx, workload)
		}

		By("seeing the defaults spread the pods of the Deployment and of the Service")
		for _, pool := range []*karpv1.NodePool{deployed, served} {
			Expect(podsPlannedIn(ctx, s, pool)).To(ConsistOf(1, 1, 1), "the pods that each NodeClaim of %s was made for", pool.Name)
			zones := zonesPinnedIn(ctx, s, pool)
			Expect(zones).To(HaveLen(3), "the zones of the NodeClaims of %s", pool.Name)
			Expect(sets.New(zones...)).To(HaveLen(3), "the different zones of the NodeClaims of %s", pool.Name)
		}

		By("seeing them leave alone bare pods, and pods with constraints of their own")
		Expect(podsPlannedIn(ctx, s, bare)).To(ConsistOf(3), "the bare pods that each NodeClaim was made for")
		Expect(podsPlannedIn(ctx, s, own)).To(ConsistOf(2, 1), "the pods with a skew of 2 that each NodeClaim was made for")
		Expect(append(zonesPinnedIn(ctx, s, bare), zonesPinnedIn(ctx, s, own)...)).To(BeEmpty(), "the zones to which their NodeClaims are pinned")

		By("seeing them tell a ReplicaSet's pods from those of another controller that have the same labels")
		replicated, custom := fixtures.NodePool("replicated"), fixtures.NodePool("custom")
		like := fixtures.Replicated("alike", 2, fixtures.On(replicated)).Spec
		controller := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "controller"}}
		s.Create(ctx, controller, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Name: "alike"}, Spec: appsv1.ReplicaSetSpec{Replicas: like.Replicas, Selector: like.Selector, Template: like.Template},
		})
		for i := range 2 {
			pod := fixtures.Pod("alike", fixtures.On(custom))
			pod.Name += "-" + strconv.Itoa(i)
			pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(controller, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
			s.Create(ctx, pod)
		}
		awaitUnschedulablePods(ctx, s, 4)
		s.Create(ctx, replicated, custom)
		s.AwaitCount[*corev1.Pod](ctx, 4, reconcile.HasLabel(fixtures.AppLabel, "alike"), reconcile.True("Ready"))
		Expect(podsPlannedIn(ctx, s, replicated)).To(ConsistOf(1, 1), "the ReplicaSet's pods that each NodeClaim was made for")
		Expect(podsPlannedIn(ctx, s, custom)).To(ConsistOf(2), "the other controller's pods that each NodeClaim was made for")
		Expect(zonesPinnedIn(ctx, s, custom)).To(BeEmpty(), "the zones to which their NodeClaim is pinned")
	},
})

// podsByNodeLabel counts pods by their nodes' value for a label.
func podsByNodeLabel(placements []e2e.Placement, label string) map[string]int {
	counts := map[string]int{}
	for _, placement := range placements {
		counts[placement.Node.Labels[label]]++
	}
	return counts
}

// podsPlannedIn returns for how many pods each of a NodePool's NodeClaims was made. That is Karpenter's plan, whatever kube-scheduler then does.
func podsPlannedIn(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (counts []int) {
	GinkgoHelper()
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
		counts = append(counts, int(claim.Spec.Resources.Requests.Pods().Value()))
	}
	return counts
}

// zonesPinnedIn returns the zones that a NodePool's NodeClaims require, one NodeClaim after another.
func zonesPinnedIn(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (zones []string) {
	GinkgoHelper()
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
		zones = append(zones, requirementOn(claim.Spec.Requirements, corev1.LabelTopologyZone).Values...)
	}
	return zones
}

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/spread-counts-other-pools",
	Area:  "scheduling",
	Title: "A zone that only another NodePool offers does not count in the spread of pods that select their NodePool",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2671, Releases: "<=1.10 || >=1.11.1", Symptom: `^expected the zones of the NodeClaims .*len:2`,
		Summary: "Another NodePool's zone counts as empty, so the spread stops at one pod in each zone. The fix in 1.11.0 was reverted",
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectSpreadWithout(ctx, s, fixtures.NodePool("other"), fixtures.Selecting(karpv1.NodePoolLabelKey, twoZones))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "scheduling/spread-honours-taints",
	Title: "With nodeTaintsPolicy: Honor, a zone that only a tainted NodePool offers does not count in a spread",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.InstanceTypes, e2e.Zones},
	// Karpenter does not read the field before.
	Releases: ">=1.3",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectSpreadWithout(ctx, s, fixtures.NodePool("other", fixtures.TemplateTaint(dedicated)), honouringTaints)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-counts-matching-nodes",
	Title:    "Pods on nodes that a pod's selector rules out do not count in its spread",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.Zones},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectUncounted(ctx, s, fixtures.NodePool("other"), fixtures.Selecting(karpv1.NodePoolLabelKey, twoZones))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-counts-tolerated-nodes",
	Title:    "With nodeTaintsPolicy: Honor, pods on nodes whose taints a pod does not tolerate do not count in its spread",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.Zones},
	Releases: ">=1.3",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		expectUncounted(ctx, s, fixtures.NodePool("other", fixtures.TemplateTaint(dedicated)), honouringTaints)
	},
})

var dedicated = corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}

func honouringTaints(pod *corev1.PodTemplateSpec) {
	pod.Spec.TopologySpreadConstraints[0].NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
}

// expectUncounted runs two pods of a group in the first zone on another NodePool, and then spreads two more over [twoZones], which the option keeps them to.
func expectUncounted(ctx context.Context, s *e2e.Scenario, other *karpv1.NodePool, keepOut fixtures.PodOption) {
	GinkgoHelper()
	group := map[string]string{"group": "shared"}
	inGroup := func(pod *corev1.PodTemplateSpec) { maps.Copy(pod.Labels, group) }
	fixtures.Require(corev1.LabelTopologyZone, s.Zone(0))(other)
	earlier := fixtures.Replicated("earlier", 2, fixtures.On(other), fixtures.Tolerating(dedicated), inGroup)
	s.Create(ctx, other, earlier)
	s.AwaitAllRunning(ctx, earlier)

	By("spreading two more pods of the group")
	own := fixtures.NodePool(twoZones, fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)))
	app := fixtures.Replicated("app", 2, inGroup, fixtures.Spread(corev1.LabelTopologyZone, 1, 2), keepOut)
	app.Spec.Template.Spec.TopologySpreadConstraints[0].LabelSelector.MatchLabels = group
	createPending(ctx, s, 2, app)
	s.Create(ctx, own)
	s.AwaitAllRunning(ctx, app)
	Expect(podsPlannedIn(ctx, s, own)).To(HaveEach(1), "the pods that each NodeClaim was made for")
	Expect(zonesPinnedIn(ctx, s, own)).To(ConsistOf(s.Zone(0), s.Zone(1)), "the zones of the NodeClaims")
}

const twoZones = "two-zones"

// expectSpreadWithout spreads four pods that each fill a node over the NodePool [twoZones], beside another NodePool in a third zone which the option keeps them from.
func expectSpreadWithout(ctx context.Context, s *e2e.Scenario, other *karpv1.NodePool, keepOut fixtures.PodOption) {
	GinkgoHelper()
	fixtures.Require(corev1.LabelTopologyZone, s.Zone(2))(other)
	own := fixtures.NodePool(twoZones, fixtures.InstanceTypes(s.Small().Name), fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)))
	app := fixtures.Replicated("app", 4, fixtures.CPU(s.Small().CPU(60)), fixtures.Spread(corev1.LabelTopologyZone, 1, 1), keepOut)
	createPoolsUntilReady(ctx, s, other)
	createPending(ctx, s, 4, app)

	By("creating the pods' NodePool, and seeing one pass plan two nodes for each of its zones")
	s.Create(ctx, own)
	s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(own), reconcile.True("Initialized"))
	Expect(zonesPinnedIn(ctx, s, own)).To(ConsistOf(s.Zone(0), s.Zone(0), s.Zone(1), s.Zone(1)), "the zones of the NodeClaims")
	Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, app), corev1.LabelTopologyZone)).To(HaveEach(2), "pods in each zone")
}
