package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "overlay/price",
	Title:    "A NodeOverlay that makes a node's type the more expensive one has consolidation replace the node, and marks later NodeClaims",
	Takes:    45 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.NodeOverlay},
	Caveat:   "The simulated cloud launches by its own prices, so only Karpenter's choices follow the overlay.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const small, large = fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(small, large), fixtures.ConsolidateAfter(0))
		app, old := runApp(ctx, s, pool)
		s.Expect(ctx, old.Node, reconcile.HasLabel(corev1.LabelInstanceTypeStable, small))
		s.Await(ctx, old.Claim, reconcile.Event("Unconsolidatable", "Can't replace with a cheaper node"))

		By("making the node's type the more expensive one")
		// The heavier overlay decides.
		s.Create(ctx, overlayOn("bargain", small, v1alpha1.NodeOverlaySpec{PriceAdjustment: new("-50%"), Weight: new(int32(1))}))
		overlay := overlayOn("dear", small, v1alpha1.NodeOverlaySpec{Price: new("10"), Weight: new(int32(2))})
		repriced := s.Create(ctx, overlay)
		s.Await(ctx, overlay, reconcile.True("ValidationSucceeded"))
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleting().After(repriced))
		s.Await(ctx, old.Pod, reconcile.Deleting())
		moved := s.AwaitRunning(ctx, app)
		s.Expect(ctx, moved.Claim, offersProvider(corev1.LabelInstanceTypeStable, large))

		By("seeing that only a NodeClaim that lists the repriced type is marked")
		later := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, fixtures.Deployment("later", fixtures.On(pool), fixtures.ApartFrom(app))))
		s.Expect(ctx, later, offersProvider(corev1.LabelInstanceTypeStable, small, large), reconcile.Annotated(v1alpha1.PriceOverlayAppliedAnnotationKey, "true"))
		s.Never(ctx, old.Claim, reconcile.HasAnnotation(v1alpha1.PriceOverlayAppliedAnnotationKey))
		s.Never(ctx, moved.Claim, reconcile.HasAnnotation(v1alpha1.PriceOverlayAppliedAnnotationKey))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "overlay/capacity",
	Title:    "A NodeOverlay that adds a resource to an instance type gets a node for pods that need it, but only while the gate is on",
	Takes:    35 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools, e2e.KarpenterControl},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.NodeOverlay},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const fuse, tun = "example.com/fuse", "example.com/tun"
		one := func(name corev1.ResourceName) corev1.ResourceList {
			return corev1.ResourceList{name: resource.MustParse("1")}
		}
		pool := fixtures.NodePool("pool")
		needing := func(name string, device corev1.ResourceName) *corev1.Pod {
			pod := fixtures.Pod(name, fixtures.On(pool))
			pod.Spec.Containers[0].Resources.Limits = one(device)
			return pod
		}
		marked := reconcile.Annotated(v1alpha1.CapacityOverlayAppliedAnnotationKey, "true")
		// Karpenter passes over a NodePool until it has matched it against the overlays. A first node shows that it has.
		plain := fixtures.Deployment("plain", fixtures.On(pool))
		s.Create(ctx, pool, plain)
		s.AwaitRunning(ctx, plain)

		By("asking for a resource that no type has")
		mounter := needing("mounter", fuse)
		s.Create(ctx, mounter)
		s.Await(ctx, mounter, reconcile.Event("FailedScheduling", fuse))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(1), "the NodeClaims before the overlay")

		By("adding it to one type")
		release := s.Create(ctx, overlayOn("fuse", fixtures.TypeWith4CPUs, v1alpha1.NodeOverlaySpec{Capacity: one(fuse)}))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, release), offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith4CPUs), marked)
		s.AwaitRunning(ctx, mounter)

		By("doing the same for another resource with the gate off")
		s.StopKarpenter(ctx)
		ignored, tunneller := overlayOn("tun", fixtures.TypeWith8CPUs, v1alpha1.NodeOverlaySpec{Capacity: one(tun)}), needing("tunneller", tun)
		s.Create(ctx, ignored, tunneller)
		s.StartKarpenter(ctx, e2e.GateOff(e2e.NodeOverlay))
		s.Await(ctx, tunneller, reconcile.Event("FailedScheduling", tun))
		s.Never(ctx, ignored, reconcile.HasCondition("ValidationSucceeded"), reconcile.HasCondition("Ready"))
		Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(HaveLen(2), "the NodeClaims while the gate is off")

		By("turning the gate on again")
		release = s.RestartKarpenter(ctx)
		s.Await(ctx, ignored, reconcile.True("ValidationSucceeded").After(release))
		s.Expect(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, release), offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith8CPUs), marked)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "overlay/conflict",
	Title:    "Of two NodeOverlays of equal weight that price the same offering, or add the same resource to the same type, the one whose name sorts first is marked as conflicting",
	Takes:    5 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.NodeOverlay},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		first := overlayOn("alpha", fixtures.TypeWith2CPUs, v1alpha1.NodeOverlaySpec{Price: new("1"), Weight: new(int32(10))})
		second := overlayOn("beta", fixtures.TypeWith2CPUs, v1alpha1.NodeOverlaySpec{Price: new("2"), Weight: new(int32(10))})
		// Overlays conflict only over what some NodePool offers. The loser is the older, so its age does not protect it.
		s.Create(ctx, fixtures.NodePool("pool"), first, second)
		s.Await(ctx, first, reconcile.False("ValidationSucceeded"), reconcile.Reason("ValidationSucceeded", "Conflict"))
		s.Await(ctx, second, reconcile.True("ValidationSucceeded"))

		By("giving them different weights")
		edit := s.Update(ctx, second, func(overlay *v1alpha1.NodeOverlay) { overlay.Spec.Weight = new(int32(20)) })
		s.Await(ctx, first, reconcile.True("ValidationSucceeded").After(edit))
		s.Await(ctx, second, reconcile.True("ValidationSucceeded"))
		s.Never(ctx, second, reconcile.False("ValidationSucceeded"))

		By("adding overlays that overlap in other ways")
		price := v1alpha1.NodeOverlaySpec{Price: new("1")}
		fuse, tun := addingOne("example.com/fuse"), addingOne("example.com/tun")
		heavyFuse := fuse
		heavyFuse.Weight = new(int32(30))
		pricing := func(name, capacityType string) *v1alpha1.NodeOverlay {
			overlay := overlayOn(name, fixtures.TypeWith1CPU, price)
			only := v1alpha1.NodeSelectorRequirement{Key: karpv1.CapacityTypeLabelKey, Operator: corev1.NodeSelectorOpIn, Values: []string{capacityType}}
			overlay.Spec.Requirements = append(overlay.Spec.Requirements, only)
			return overlay
		}
		// Karpenter goes through them in this order, so each is judged against those before it.
		valid := []*v1alpha1.NodeOverlay{
			overlayOn("weights-2", fixtures.TypeWith16CPUs, heavyFuse), overlayOn("weights-1", fixtures.TypeWith16CPUs, fuse),
			pricing("offerings-2", karpv1.CapacityTypeSpot), pricing("offerings-1", karpv1.CapacityTypeOnDemand),
			overlayOn("mixed-3", fixtures.TypeWith4CPUs, fuse), overlayOn("mixed-2", fixtures.TypeWith4CPUs, price), overlayOn("mixed-1", fixtures.TypeWith4CPUs, tun),
			overlayOn("clash-3", fixtures.TypeWith8CPUs, fuse), overlayOn("clash-2", fixtures.TypeWith8CPUs, price),
		}
		for _, overlay := range valid {
			s.Create(ctx, overlay)
			s.Await(ctx, overlay, reconcile.True("ValidationSucceeded"))
		}
		repeated := overlayOn("clash-1", fixtures.TypeWith8CPUs, fuse)
		s.Create(ctx, repeated)
		s.Await(ctx, repeated, reconcile.False("ValidationSucceeded"), reconcile.Reason("ValidationSucceeded", "Conflict"))
		for _, overlay := range valid {
			s.Never(ctx, overlay, reconcile.False("ValidationSucceeded"))
		}

		By("trying what an overlay may not have")
		_, err := s.DryRun(ctx, first, `{"spec": {"priceAdjustment": "+10%"}}`)
		Expect(err).To(MatchError(ContainSubstring("cannot set both 'price' and 'priceAdjustment'")), "the answer to a price with an adjustment")
		_, err = s.DryRun(ctx, first, `{"spec": {"capacity": {"cpu": "8"}}}`)
		Expect(err).To(MatchError(ContainSubstring("invalid resource restricted")), "the answer to a capacity of CPU")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "overlay/capacity-by-weight",
	Title:    "NodeOverlays add up different resources, the heavier wins on the same one, and one that conflicts adds nothing",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.NodeOverlay},
	KnownIssues: []e2e.KnownIssue{{
		Number: 2764, Releases: "1.8", Summary: "The lighter overlay wins",
		Symptom: `^expected Pod more-fuses to get the event FailedScheduling .* there was none`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const fuse, tun = "example.com/fuse", "example.com/tun"
		adding := func(name string, weight int32, device corev1.ResourceName, count string) *v1alpha1.NodeOverlay {
			spec := v1alpha1.NodeOverlaySpec{Weight: &weight, Capacity: corev1.ResourceList{device: resource.MustParse(count)}}
			return overlayOn(name, fixtures.TypeWith2CPUs, spec)
		}
		heavy, light, second := adding("heavy", 30, fuse, "2"), adding("light", 10, fuse, "9"), adding("tun", 20, tun, "1")
		rival := adding("rival", 20, tun, "9")
		pool := fixtures.NodePool("pool")
		createPoolsUntilReady(ctx, s, pool)
		s.Create(ctx, heavy, light, second, rival)
		s.Await(ctx, rival, reconcile.False("ValidationSucceeded"), reconcile.Reason("ValidationSucceeded", "Conflict"))
		for _, overlay := range []*v1alpha1.NodeOverlay{heavy, light, second} {
			s.Await(ctx, overlay, reconcile.True("ValidationSucceeded"))
		}

		By("asking for more than the winners give, and then for exactly that")
		needing := func(name, fuses, tuns string) *corev1.Pod {
			pod := fixtures.Pod(name, fixtures.On(pool))
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{fuse: resource.MustParse(fuses), tun: resource.MustParse(tuns)}
			s.Create(ctx, pod)
			return pod
		}
		for _, greedy := range []*corev1.Pod{needing("more-fuses", "3", "1"), needing("more-tuns", "2", "2")} {
			s.Await(ctx, greedy, reconcile.Event("FailedScheduling", "no instance type has enough resources"))
		}
		Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for those pods")
		s.Expect(ctx, s.AwaitRunning(ctx, needing("modest", "2", "1")).Claim, offersProvider(corev1.LabelInstanceTypeStable, fixtures.TypeWith2CPUs))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "known/overlay-conflict-missed",
	Area:     "overlay",
	Title:    "Two NodeOverlays of equal weight that add the same resource conflict, even if a third sorts between them",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.NodeOverlay},
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.8", Summary: "An overlay is compared only with the one before it, so the conflict is not reported",
		Symptom: `^expected NodeOverlay a .*ValidationSucceeded=False.*ValidationSucceeded=True`,
	}},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		createPoolsUntilReady(ctx, s, fixtures.NodePool("pool"))
		fuse, tun := addingOne("example.com/fuse"), addingOne("example.com/tun")
		for _, overlay := range []*v1alpha1.NodeOverlay{overlayOn("c", fixtures.TypeWith2CPUs, fuse), overlayOn("b", fixtures.TypeWith2CPUs, tun)} {
			s.Create(ctx, overlay)
			s.Await(ctx, overlay, reconcile.True("ValidationSucceeded"))
		}

		By("adding the first one's resource again")
		rival := overlayOn("a", fixtures.TypeWith2CPUs, fuse)
		s.Create(ctx, rival)
		s.Await(ctx, rival, reconcile.HasCondition("ValidationSucceeded"))
		s.Expect(ctx, rival, reconcile.False("ValidationSucceeded"), reconcile.Reason("ValidationSucceeded", "Conflict"))
	},
})

func addingOne(device corev1.ResourceName) v1alpha1.NodeOverlaySpec {
	return v1alpha1.NodeOverlaySpec{Capacity: corev1.ResourceList{device: resource.MustParse("1")}}
}

// overlayOn returns a NodeOverlay for one instance type.
func overlayOn(name, instanceType string, spec v1alpha1.NodeOverlaySpec) *v1alpha1.NodeOverlay {
	spec.Requirements = []v1alpha1.NodeSelectorRequirement{
		{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{instanceType}},
	}
	return &v1alpha1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}
