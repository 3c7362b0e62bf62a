package suites

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/template-fields",
	Title:    "Changing a NodePool's template labels, annotations, taints, startup taints, expireAfter or termination grace period replaces its nodes",
	Takes:    50 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const day = 24 * time.Hour
		taint := corev1.Taint{Key: "plumbline.test/dedicated", Effect: corev1.TaintEffectNoSchedule}
		fields := []struct {
			name    string
			edit    fixtures.PoolOption
			inClaim OmegaMatcher
		}{
			{"startup-taints", fixtures.TemplateStartupTaint(), HaveField("Spec.StartupTaints", ContainElement(fixtures.StartupTaint()))},
			{"labels", fixtures.TemplateLabel("revision", "2"), HaveField("Labels", HaveKeyWithValue("revision", "2"))},
			{"annotations", fixtures.TemplateAnnotation("revision", "2"), HaveField("Annotations", HaveKeyWithValue("revision", "2"))},
			{"taints", fixtures.TemplateTaint(taint), HaveField("Spec.Taints", ContainElement(taint))},
			{"expire-after", fixtures.ExpireAfter(day), HaveField("Spec.ExpireAfter.Duration", Equal(new(day)))},
			{"grace-period", fixtures.TerminationGracePeriod(day), HaveField("Spec.TerminationGracePeriod", Equal(&metav1.Duration{Duration: day}))},
		}
		var pools []*karpv1.NodePool
		for _, field := range fields {
			pools = append(pools, fixtures.NodePool(field.name))
		}
		apps, old := runOneAppOnEach(ctx, s, pools, fixtures.Tolerating(taint))

		// Three at a time keep the spec within the default of --max-nodes, as a profile must.
		for _, half := range [][]int{{0, 1, 2}, {3, 4, 5}} {
			By("changing one field in each of three NodePools")
			for _, i := range half {
				s.Await(ctx, pools[i], sameHashAs(old[i].Claim))
				edit := s.Update(ctx, pools[i], fields[i].edit)
				s.Await(ctx, pools[i], reconcile.Not(sameHashAs(old[i].Claim)).After(edit))
				s.Await(ctx, old[i].Claim, reconcile.True("Drifted").After(edit), reconcile.Reason("Drifted", "NodePoolDrifted").After(edit))
			}

			if slices.Contains(half, 0) {
				By("removing the startup taint from the node that gets it")
				_, blocked := awaitBlockedReplacement(ctx, s, pools[0])
				s.Update(ctx, blocked, fixtures.RemoveStartupTaint())
			}

			By("seeing each node replaced by one with the new value")
			for _, i := range half {
				field := fields[i]
				s.Await(ctx, old[i].Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted())
				last := s.Latest(ctx, old[i].Claim)
				Expect(last.Spec).To(Equal(old[i].Claim.Spec), "the spec of the drifted NodeClaim")
				Expect(last).NotTo(field.inClaim, "the drifted NodeClaim")
				replacement := s.AwaitRunning(ctx, apps[i]).Claim
				Expect(replacement).To(field.inClaim, "the replacement")
				template := pools[i].Spec.Template.Spec
				Expect(replacement.Spec).To(And(HaveField("Taints", ConsistOf(template.Taints)), HaveField("StartupTaints", ConsistOf(template.StartupTaints))), "the replacement")
				s.Expect(ctx, pools[i], sameHashAs(replacement))
				s.Never(ctx, replacement, reconcile.True("Drifted"))
			}
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/requirements",
	Title:    "Changing a NodePool's requirements drifts only the nodes that no longer meet them, and leaves its hash alone",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.Zones, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.Require(corev1.LabelTopologyZone, s.Zone(0)))
		app, old := runApp(ctx, s, pool)
		hashed := s.Await(ctx, pool, sameHashAs(old.Claim))

		By("allowing a second zone")
		s.Update(ctx, pool, fixtures.Require(corev1.LabelTopologyZone, s.Zone(0), s.Zone(1)))

		By("seeing Karpenter compare the node, and leave it")
		awaitDriftCheck(ctx, s, pool, old.Claim)
		s.Await(ctx, pool, reconcile.True("Ready"))
		s.RestartKarpenter(ctx)
		s.AwaitDisruptionPasses(ctx)
		s.Never(ctx, old.Claim, reconcile.True("Drifted"))
		s.ExpectUntouched(ctx, old)

		By("excluding the node's zone")
		release := s.Update(ctx, pool, fixtures.Require(corev1.LabelTopologyZone, s.Zone(1)))
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(release), reconcile.Reason("Drifted", "RequirementsDrifted").After(release))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(corev1.LabelTopologyZone, s.Zone(1)))
		s.Never(ctx, pool, reconcile.Not(sameHashAs(old.Claim)).After(hashed))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/behavioural-fields-ignored",
	Title:    "Changing a NodePool's weight, limits or disruption settings drifts no node, even if the limits fall below what is in use",
	Takes:    10 * time.Second,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		_, kept := runApp(ctx, s, pool)
		s.Await(ctx, pool, sameHashAs(kept.Claim))

		By("changing every field outside the template")
		edit := s.Update(ctx, pool, fixtures.Weight(50), fixtures.Limit(corev1.ResourceCPU, "1m"),
			fixtures.Budget("5"), fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))

		By("seeing Karpenter compare the node, and leave it")
		// The reconcile that sets Consolidatable also decides on Drifted, and the event comes from a pass that was free to disrupt the node.
		s.Await(ctx, kept.Claim, reconcile.True("Consolidatable").After(edit))
		s.Await(ctx, kept.Claim, reconcile.Event("Unconsolidatable").After(edit))
		s.Never(ctx, kept.Claim, reconcile.True("Drifted"))
		s.Never(ctx, pool, reconcile.Not(sameHashAs(kept.Claim)).After(edit))
		s.ExpectUntouched(ctx, kept)

		By("changing the template")
		release := s.Update(ctx, pool, fixtures.Drift())
		s.Await(ctx, kept.Claim, reconcile.True("Drifted").After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/node-class",
	Title:    "A node that the provider reports as drifted from its NodeClass is replaced, although its NodePool has not changed",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)
		hashed := s.Await(ctx, pool, sameHashAs(old.Claim))
		s.RestartKarpenter(ctx) // ends the node's nomination

		By("giving the NodeClass a new image")
		edit := s.Steer(ctx, cloud.ReleaseImage("v2"))
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit), reconcile.Reason("Drifted", cloud.ImageDrifted).After(edit))

		By("seeing the node replaced")
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(edit))
		replacement := s.AwaitRunning(ctx, app).Claim
		Expect(replacement.Status.ImageID).To(Equal("v2"), "the replacement's image")
		s.Never(ctx, replacement, reconcile.True("Drifted"))
		s.Never(ctx, pool, reconcile.Not(sameHashAs(old.Claim)).After(hashed))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/class-edit",
	Title:    "An edit of a NodeClass that its provider takes for drift replaces its node once, with no change to the NodePool",
	Takes:    45 * time.Second,
	Needs:    []e2e.Capability{e2e.ClassDrift},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)
		hashed := s.Await(ctx, pool, sameHashAs(old.Claim))

		By("editing the NodeClass")
		edit := s.DriftClass(ctx)
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(edit))

		By("seeing Karpenter compare the replacement, and leave it")
		replacement := s.AwaitRunning(ctx, app).Claim
		awaitDriftCheck(ctx, s, pool, replacement)
		s.Never(ctx, replacement, reconcile.True("Drifted"))
		s.Never(ctx, pool, reconcile.Not(sameHashAs(old.Claim)).After(hashed))

		By("changing the template")
		s.Await(ctx, replacement, reconcile.True("Drifted").After(s.Update(ctx, pool, fixtures.Drift())))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/hash-version",
	Title:    "A Karpenter that hashes NodePools in a new way rewrites the old hashes, and drifts no node",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const hashKey, versionKey = karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey
		pool := fixtures.NodePool("pool")
		_, kept := runApp(ctx, s, pool)
		trueHash := sameHashAs(kept.Claim)
		s.Await(ctx, pool, trueHash)

		By("leaving the NodePool and the NodeClaim as an older Karpenter would have")
		s.StopKarpenter(ctx)
		// The versions differ too: two hashes of one version that differ are drift, however old the version.
		s.Update(ctx, pool, fixtures.Annotate[*karpv1.NodePool](versionKey, "v2"), fixtures.Annotate[*karpv1.NodePool](hashKey, "1234"))
		s.Update(ctx, kept.Claim, fixtures.Annotate[*karpv1.NodeClaim](versionKey, "v1"), fixtures.Annotate[*karpv1.NodeClaim](hashKey, "5678"))
		start := s.StartKarpenter(ctx)

		By("seeing Karpenter rewrite both, compare them, and find no drift")
		s.Await(ctx, pool, reconcile.Annotated(versionKey, "v3").After(start), trueHash.After(start))
		s.Await(ctx, kept.Claim, reconcile.Annotated(versionKey, "v3").After(start), trueHash.After(start))
		awaitDriftCheck(ctx, s, pool, kept.Claim)
		s.Never(ctx, kept.Claim, reconcile.True("Drifted"))

		By("changing the template")
		release := s.Update(ctx, pool, fixtures.Drift())
		s.Await(ctx, kept.Claim, reconcile.True("Drifted").After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/cannot-be-disabled",
	Title:    "Karpenter starts with the old feature gate Drift=false, ignores it, and replaces drifted nodes",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.KarpenterControl},
	Settings: []e2e.Setting{e2e.GateOff("Drift")},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		app, old := runApp(ctx, s, pool)

		By("drifting the node")
		edit := editAndRestart(ctx, s, fixtures.Drift(), pool)
		s.Await(ctx, old.Claim, reconcile.True("Drifted").After(edit))

		By("seeing it replaced")
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(edit))
		s.Never(ctx, s.AwaitRunning(ctx, app).Claim, reconcile.True("Drifted"))
	},
})

// sameHashAs wants a NodePool or NodeClaim to carry the template hash that this NodeClaim had when it was read.
func sameHashAs(claim *karpv1.NodeClaim) reconcile.Condition {
	return reconcile.Annotated(karpv1.NodePoolHashAnnotationKey, claim.Annotations[karpv1.NodePoolHashAnnotationKey])
}

// awaitDriftCheck proves that Karpenter has compared a busy NodeClaim with the NodePool as it is now. Finding no drift leaves no trace,
// so this edits the NodePool to make the NodeClaim Consolidatable, which the same reconcile decides.
func awaitDriftCheck(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, claims ...*karpv1.NodeClaim) {
	GinkgoHelper()
	edit := s.Update(ctx, pool, fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0))
	for _, claim := range claims {
		s.Await(ctx, claim, reconcile.True("Consolidatable").After(edit))
	}
}

var _ = e2e.Register(e2e.Spec{
	ID:       "drift/needs-comparable-hash",
	Title:    "A NodeClaim whose hash is missing, or of another version than its NodePool's, is not drifted by it",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const hash, version = karpv1.NodePoolHashAnnotationKey, karpv1.NodePoolHashVersionAnnotationKey
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		_, nodes := runAppOnNodes(ctx, s, pool, 2)
		older, without := nodes[0].Claim, nodes[1].Claim
		current := older.Annotations[version]
		s.Update(ctx, older, fixtures.Annotate[*karpv1.NodeClaim](version, "v0"), fixtures.Annotate[*karpv1.NodeClaim](hash, "1"))
		s.Update(ctx, without, fixtures.Unannotate[*karpv1.NodeClaim](hash))
		s.RestartKarpenter(ctx)
		awaitDriftCheck(ctx, s, pool, older)
		s.Await(ctx, without, reconcile.True("Consolidatable"))
		s.Never(ctx, older, reconcile.True("Drifted"))
		s.Never(ctx, without, reconcile.True("Drifted"))

		By("making both hashes comparable")
		s.Await(ctx, older, reconcile.True("Drifted").After(s.Update(ctx, older, fixtures.Annotate[*karpv1.NodeClaim](version, current))))
		s.Await(ctx, without, reconcile.True("Drifted").After(s.Update(ctx, without, fixtures.Annotate[*karpv1.NodeClaim](hash, "1"))))

		By("taking one hash away again")
		s.Await(ctx, without, reconcile.Not(reconcile.HasCondition("Drifted")).After(s.Update(ctx, without, fixtures.Unannotate[*karpv1.NodeClaim](hash))))
	},
})
