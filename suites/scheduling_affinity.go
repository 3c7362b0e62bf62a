package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

func ownPods(pod *corev1.PodTemplateSpec, label string) corev1.PodAffinityTerm {
	return corev1.PodAffinityTerm{LabelSelector: metav1.SetAsLabelSelector(pod.Labels), TopologyKey: label}
}

// together keeps a workload's pods to nodes that share the value of a label.
func together(label string) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		fixtures.Beside(&metav1.ObjectMeta{Name: pod.Labels[fixtures.AppLabel]}, label)(pod)
	}
}

func onePerZone(pod *corev1.PodTemplateSpec) {
	terms := []corev1.PodAffinityTerm{ownPods(pod, corev1.LabelTopologyZone)}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
}

const unsatisfiableTopology = "unsatisfiable topology constraint"

// addPodThatIsDeclined scales a workload up by one, and wants no node for that pod.
func addPodThatIsDeclined(ctx context.Context, s *e2e.Scenario, app *appsv1.Deployment, pool *karpv1.NodePool, why string) {
	GinkgoHelper()
	before := claimsEverIn(ctx, s, pool)
	pod := s.AwaitNew[*corev1.Pod](ctx, s.Update(ctx, app, fixtures.Replicas(*app.Spec.Replicas+1)))
	s.Await(ctx, pod, reconcile.Event("FailedScheduling", why))
	Expect(claimsEverIn(ctx, s, pool)).To(Equal(before), "the NodeClaims once Karpenter has declined the pod")
}

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/self-affinity",
	Title:    "Pods with an affinity for each other get nodes in one zone, or one node that holds them all, and no further node once that is full",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		zonal, single := fixtures.NodePool("zonal"), fixtures.NodePool("single", fixtures.InstanceTypes(fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs))
		oneZone := fixtures.Deployment("one-zone", fixtures.On(zonal), together(corev1.LabelTopologyZone), fixtures.OnePerNode())
		oneNode := fixtures.Replicated("one-node", 3, fixtures.On(single), together(corev1.LabelHostname), fixtures.CPU("1"))
		createPending(ctx, s, 4, oneZone, oneNode)
		createPoolsUntilReady(ctx, s, zonal, single)
		// For a first batch of several, see known/affinity-starts-in-two-zones.
		zone := s.AwaitRunning(ctx, oneZone).Node.Labels[corev1.LabelTopologyZone]
		s.Update(ctx, oneZone, fixtures.Replicas(3))
		s.AwaitAllRunning(ctx, oneZone)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(zonal))).To(HaveLen(3), "the NodeClaims for one zone")
		for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(zonal))[1:] {
			s.Expect(ctx, claim, reconcile.PinnedTo(corev1.LabelTopologyZone, zone))
		}
		full := sharedNode(s.AwaitAllRunning(ctx, oneNode)...)

		By("adding a pod that the one node has no room for")
		why := unsatisfiableTopology
		if s.On("1.0") {
			why = "kubernetes.io/hostname DoesNotExist not in"
		}
		addPodThatIsDeclined(ctx, s, oneNode, single, why)

		By("removing that node, which frees them all")
		s.Update(ctx, single, fixtures.InstanceTypes(fixtures.TypeWith8CPUs))
		s.Await(ctx, single, reconcile.True("Ready"))
		s.Update(ctx, oneNode, fixtures.Replicas(0))
		awaitGoneAfter(ctx, s, full, s.Delete(ctx, full.Claim))
		s.Update(ctx, oneNode, fixtures.Replicas(4))
		sharedNode(s.AwaitAllRunning(ctx, oneNode)...)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "known/affinity-starts-in-two-zones",
	Area:  "scheduling",
	Title: "The first pods of a workload that must be in one zone get NodeClaims that allow only one",
	Takes: 15 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "Karpenter often picks two zones to start in, so nodes are launched in zones where the pods cannot run", Race: true,
		Symptom: `^expected the zones that the NodeClaims of .* allow |^expected Pod app-\S+ to fit the node`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The choice is random, so there are several tries.
		const tries = 6
		var pools []*karpv1.NodePool
		var apps []client.Object
		for i := range tries {
			pools = append(pools, fixtures.NodePool(fmt.Sprint("app-", i), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC, fixtures.ZoneD)))
			apps = append(apps, fixtures.Replicated(pools[i].Name, 2, fixtures.On(pools[i]), together(corev1.LabelTopologyZone), fixtures.OnePerNode()))
		}
		createPending(ctx, s, 2*tries, apps...)
		createPoolsUntilReady(ctx, s, pools...)
		for i, pool := range pools {
			zone := s.AwaitAllRunning(ctx, apps[i])[0].Node.Labels[corev1.LabelTopologyZone]
			Expect(zonesPinnedIn(ctx, s, pool)).To(ConsistOf(zone, zone), "the zones that the NodeClaims of %s allow", pool.Name)
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/zone-anti-affinity",
	Title:    "Pods that must be in separate zones get a node in each, and no node once the NodePool's zones are used up",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.Zones, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), onePerZone)
		s.Create(ctx, pool, app)
		Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, app), corev1.LabelTopologyZone)).To(HaveLen(2), "the pods by zone")

		By("adding a third pod, and then a third zone")
		addPodThatIsDeclined(ctx, s, app, pool, unsatisfiableTopology)
		release := s.Update(ctx, pool, fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1), s.Zone(2)))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, release), reconcile.PinnedTo(corev1.LabelTopologyZone, s.Zone(2)))
		s.AwaitAllRunning(ctx, app)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-min-domains",
	Title:    "A spread that wants three zones stops at one pod in each of two, until the NodePool has a third",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.Zones, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.Spread(corev1.LabelTopologyZone, 1, 3))
		s.Create(ctx, pool, app)
		s.AwaitAllRunning(ctx, app)

		By("adding a third pod, and then a third zone")
		addPodThatIsDeclined(ctx, s, app, pool, unsatisfiableTopology)
		s.Update(ctx, pool, fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1), s.Zone(2)))
		s.AwaitAllRunning(ctx, app)
		Expect(zonesPinnedIn(ctx, s, pool)).To(ConsistOf(s.Zone(0), s.Zone(1), s.Zone(2)), "the zones of the NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-by-revision",
	Title:    "With matchLabelKeys, a spread counts only the pods of the same revision, so a new one goes to the zone of an old one",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones, e2e.NoOtherPools},
	Releases: ">=1.5",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const revision = "revision"
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)), fixtures.InstanceTypes(s.Small().Name))
		podOf := func(name, number string) *corev1.Pod {
			pod := fixtures.Pod(name, fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)))
			pod.Labels = map[string]string{fixtures.AppLabel: "app", revision: number}
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule,
				LabelSelector: metav1.SetAsLabelSelector(map[string]string{fixtures.AppLabel: "app"}), MatchLabelKeys: []string{revision},
			}}
			return pod
		}
		s.Create(ctx, pool)
		for _, name := range []string{"old-1", "old-2"} {
			old := podOf(name, "1")
			old.Spec.NodeSelector[corev1.LabelTopologyZone] = s.Zone(0)
			createAndAwait(ctx, s, old)
		}

		By("running two pods of the next revision, which would both go to the empty zone if the old ones counted")
		first, second := createAndAwait(ctx, s, podOf("new-1", "2")), createAndAwait(ctx, s, podOf("new-2", "2"))
		Expect(podsByNodeLabel([]e2e.Placement{first, second}, corev1.LabelTopologyZone)).To(HaveLen(2), "the new pods by zone")
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(4), "the NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/no-label-selector",
	Title:    "A spread or an anti-affinity without a label selector matches no pod, so its pods share a node",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.Spread(corev1.LabelTopologyZone, 1, 1), fixtures.OnePerNode(), func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints[0].LabelSelector = nil
			pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].LabelSelector = nil
		})
		createPending(ctx, s, 2, app)
		s.Create(ctx, pool)
		sharedNode(s.AwaitAllRunning(ctx, app)...)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/spread-ignores-affinity",
	Title:    "With nodeAffinityPolicy: Ignore, Karpenter still leaves a zone that a pod may not use out of its spread, and launches a node that kube-scheduler refuses",
	Takes:    20 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Zones, e2e.NoOtherPools},
	Releases: ">=1.5",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)), fixtures.InstanceTypes(s.Small().Name))
		runApp(ctx, s, pool, inAnyOfZones(s.Zone(1)))
		spreading := func(name string, policy corev1.NodeInclusionPolicy) *appsv1.Deployment {
			app := fixtures.Deployment(name, fixtures.On(pool), fixtures.CPU(s.Small().CPU(60)), inAnyOfZones(s.Zone(0)), fixtures.Spread(corev1.LabelTopologyZone, 1, 1))
			app.Spec.Template.Spec.TopologySpreadConstraints[0].NodeAffinityPolicy = &policy
			createAndAwait(ctx, s, app)
			return app
		}
		s.Waive(invariant.Scheduled, "the refused plan is what this spec shows")
		ignoring := spreading("ignoring", corev1.NodeInclusionPolicyIgnore)
		scaled := s.Update(ctx, ignoring, fixtures.Replicas(2))
		refused := s.AwaitNew[*corev1.Pod](ctx, scaled)
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, scaled), reconcile.PinnedTo(corev1.LabelTopologyZone, s.Zone(0)), reconcile.True("Ready"))
		s.Await(ctx, refused, reconcile.Message("PodScheduled", "pod topology spread constraints").WithoutGeneration())

		By("doing the same with Honor")
		honouring := spreading("honouring", corev1.NodeInclusionPolicyHonor)
		s.Update(ctx, honouring, fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, honouring)
		s.Never(ctx, refused, reconcile.Scheduled())
	},
})
