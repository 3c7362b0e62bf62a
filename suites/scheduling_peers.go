package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// outsideZonesOf keeps the pods out of the zones of other workloads' pods.
func outsideZonesOf(workloads ...metav1.Object) fixtures.PodOption {
	return func(pod *corev1.PodTemplateSpec) {
		for _, workload := range workloads {
			fixtures.ApartFrom(workload)(pod)
			terms := pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			terms[len(terms)-1].TopologyKey = corev1.LabelTopologyZone
		}
	}
}

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/affinity-between-workloads",
	Title:    "An anti-affinity also keeps away the pods that it names, planned or running, but pods that have ended or are being moved do not count, and an affinity picks among a NodePool's zones",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const zone = corev1.LabelTopologyZone
		poolIn := func(name string, zones ...string) *karpv1.NodePool {
			return fixtures.NodePool(name, fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Require(zone, zones...))
		}
		fillsANode := fixtures.CPU("600m")

		By("planning pairs in which only one pod has an anti-affinity")
		// Karpenter takes the larger pod first.
		hosts, zones := poolIn("hosts", fixtures.Zone), poolIn("zones", fixtures.Zone, fixtures.ZoneB)
		shunned, unplaced := fixtures.Pod("shunned", fixtures.On(hosts)), fixtures.Pod("unplaced", fixtures.On(zones), fillsANode)
		shy, distant := fixtures.Pod("shy", fixtures.On(hosts), fillsANode, fixtures.ApartFrom(shunned)), fixtures.Pod("distant", fixtures.On(zones), outsideZonesOf(unplaced))
		createPending(ctx, s, 4, shunned, shy, unplaced, distant)
		s.Create(ctx, hosts, zones)
		for _, pool := range []*karpv1.NodePool{hosts, zones} {
			s.AwaitEver[*karpv1.NodeClaim](ctx, 2, reconcile.InPool(pool), reconcile.True("Ready"))
			Expect(podsPlannedIn(ctx, s, pool)).To(ConsistOf(1, 1), "the pods that each NodeClaim of %s was made for", pool.Name)
		}

		By("running the pods that later ones will name")
		wide, narrow := poolIn("wide", fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC, fixtures.ZoneD), poolIn("narrow", fixtures.ZoneB)
		guarded, moving := poolIn("guarded", fixtures.Zone), poolIn("moving", fixtures.Zone)
		createPoolsUntilReady(ctx, s, wide, narrow, guarded, moving)
		intruder := fixtures.Pod("intruder", fixtures.On(guarded))
		guard := fixtures.Pod("guard", fixtures.On(guarded), fixtures.ApartFrom(intruder))
		peer := fixtures.Pod("peer", fixtures.On(wide), fillsANode, fixtures.Selecting(zone, fixtures.ZoneC))
		job, loner := fixtures.Job("job", fixtures.On(narrow)), fixtures.Deployment("loner", fixtures.On(moving), onePerZone)
		s.Create(ctx, guard, peer, job, loner)
		s.AwaitRunning(ctx, guard)
		s.AwaitRunning(ctx, peer)
		old, ended := s.AwaitRunning(ctx, loner), s.AwaitRunning(ctx, job)
		s.Update(ctx, ended.Pod, fixtures.Exit(0))
		s.Await(ctx, ended.Pod, reconcile.InPhase(corev1.PodSucceeded))
		// The taint keeps kube-scheduler from placing the next pods without Karpenter.
		tainted := s.Update(ctx, ended.Node, fixtures.AddTaint(dedicated))

		By("seeing each later pod get a new node at the first try")
		preferringPeer := func(pod *corev1.PodTemplateSpec) {
			term := corev1.PodAffinityTerm{TopologyKey: zone, LabelSelector: metav1.SetAsLabelSelector(peer.Labels)}
			pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
			}}
		}
		zoneFor := map[*corev1.Pod]string{
			intruder: fixtures.Zone,
			fixtures.Pod("follower", fixtures.On(wide), fillsANode, fixtures.Beside(peer, zone)): fixtures.ZoneC,
			fixtures.Pod("admirer", fixtures.On(wide), fillsANode, preferringPeer):               fixtures.ZoneC,
			fixtures.Pod("successor", fixtures.On(narrow), fillsANode, outsideZonesOf(job)):      fixtures.ZoneB,
			fixtures.Pod("founder", fixtures.On(narrow), fillsANode, together(zone)):             fixtures.ZoneB,
		}
		for pod := range zoneFor {
			s.Create(ctx, pod)
		}
		for pod, wanted := range zoneFor {
			s.Expect(ctx, s.AwaitRunning(ctx, pod).Claim, reconcile.PinnedTo(zone, wanted).After(tainted))
			s.Never(ctx, pod, reconcile.Event("FailedScheduling"))
		}
		// kube-scheduler may have put a pod on the node that was made for another.
		Expect(zonesPinnedIn(ctx, s, wide)).To(HaveEach(fixtures.ZoneC), "the zones of the NodeClaims for the peer and its followers")

		By("seeing a drifted node replaced in the zone that its pod wants for itself")
		// Any sooner, the drift's simulation could send the pending pods a FailedScheduling of its own.
		drift := s.Update(ctx, moving, fixtures.Drift())
		s.Await(ctx, old.Claim, reconcile.Deleted().After(drift))
		s.Expect(ctx, s.AwaitRunning(ctx, loner).Claim, reconcile.InPool(moving).After(drift))
	},
})
