package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "scheduling/volume-zone",
	Title:    "A pod whose volume is in one zone gets a node in that zone",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		mounting := mountingVolumeIn(ctx, s, fixtures.ZoneB)

		By("running a pod that mounts the volume, while a node in another zone has room")
		pool := fixtures.NodePool("pool")
		runApp(ctx, s, pool, fixtures.Selecting(corev1.LabelTopologyZone, fixtures.Zone))
		running := createAndAwait(ctx, s, fixtures.Pod("mounting", fixtures.On(pool), mounting))
		s.Expect(ctx, running.Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneB))
		s.Expect(ctx, running.Node, reconcile.HasLabel(corev1.LabelTopologyZone, fixtures.ZoneB))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "scheduling/volume-or-terms",
	Title: "A pod whose volume may be in either of two zones gets a node from a NodePool that has only the second",
	Takes: 10 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2743, Releases: "<=1.12.0", Summary: "Only the first term of a volume's node affinity is read",
		Symptom: `^expected the NodeClaims for the pod with the volume .*to have length 1`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, fixtures.ZoneC, fixtures.ZoneD))
		pod := fixtures.Pod("app", fixtures.On(pool), mountingVolumeIn(ctx, s, fixtures.Zone, fixtures.ZoneD))
		createPending(ctx, s, 1, pod)
		createPoolsUntilReady(ctx, s, pool)

		By("seeing a NodeClaim for it, by the time that a later pod is served")
		awaitLaterPodServed(ctx, s)
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(1), "the NodeClaims for the pod with the volume")
		s.Expect(ctx, s.AwaitRunning(ctx, pod).Claim, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneD))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:    "regression/volume-zone-spread",
	Area:  "scheduling",
	Title: "A volume ties a pod to its zone, but does not hide the other zones from the pod's spread",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedWorld},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2780, Releases: "<=1.8", Summary: "Only the volume's zone counts for minDomains, so the pod stays pending",
		Symptom: `^expected the zones of the NodeClaims .*len:3`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		zones := []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC}
		threeZones := fixtures.Require(corev1.LabelTopologyZone, zones...)
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), threeZones)
		spread := []fixtures.PodOption{fixtures.On(pool), fixtures.CPU("600m"), fixtures.Spread(corev1.LabelTopologyZone, 1, 3)}
		app := fixtures.Replicated("app", 3, spread...)
		createPending(ctx, s, 3, app)
		s.Create(ctx, pool)
		Expect(podsByNodeLabel(s.AwaitAllRunning(ctx, app), corev1.LabelTopologyZone)).To(HaveEach(1), "pods in each zone")

		By("adding a fourth pod, whose volume is in the second zone")
		fourth := fixtures.Pod(app.Name, append(spread, mountingVolumeIn(ctx, s, fixtures.ZoneB))...)
		s.Create(ctx, fourth)
		s.First(ctx, fourth, unschedulable())
		awaitLaterPodServed(ctx, s, threeZones)
		Expect(zonesPinnedIn(ctx, s, pool)).To(ConsistOf(append(zones, fixtures.ZoneB)), "the zones of the NodeClaims")
		s.Expect(ctx, s.AwaitRunning(ctx, fourth).Node, reconcile.HasLabel(corev1.LabelTopologyZone, fixtures.ZoneB))
	},
})

// mountingVolumeIn binds a volume that can be reached from these zones, and returns the option that mounts it.
func mountingVolumeIn(ctx context.Context, s *e2e.Scenario, zones ...string) fixtures.PodOption {
	GinkgoHelper()
	volume, claim := fixtures.Volume("data", zones...)
	bindVolume(ctx, s, volume, claim)
	return fixtures.Mounting(claim)
}

func bindVolume(ctx context.Context, s *e2e.Scenario, volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) {
	GinkgoHelper()
	s.Create(ctx, volume, claim)
	s.Await(ctx, claim, reconcile.Annotated("pv.kubernetes.io/bind-completed", "yes"))
}
