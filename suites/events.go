package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var _ = e2e.Register(e2e.Spec{
	ID:    "events/disruption-sequence",
	Title: "A replacement is reported in Normal events: DisruptionLaunching and DisruptionWaitingReadiness on the new NodeClaim, DisruptionTerminating on the old node, and Evicted, with the reason, on its pods",
	Takes: 15 * time.Second,
	Differences: []e2e.Difference{
		{Releases: "<=1.5", Behaviour: "The reason in DisruptionTerminating is followed by /Replace"},
		{Releases: "<=1.1", Behaviour: "Evicted gives no reason"},
	},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		_, old := runApp(ctx, s, pool)

		By("drifting the node, with a startup taint that keeps its replacement from initializing")
		replacement := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Update(ctx, pool, fixtures.TemplateStartupTaint()))
		s.Await(ctx, replacement, reconcile.Normal("DisruptionLaunching", "Launching NodeClaim: Drifted"), reconcile.Normal("DisruptionWaitingReadiness"))
		node := awaitBlockedByStartupTaint(ctx, s, replacement)

		By("letting the replacement initialize")
		release := s.Update(ctx, node, fixtures.RemoveStartupTaint())
		cause, eviction := "Drifted", "Evicted pod: Drifted"
		if s.On("<=1.5") {
			cause = "Drifted/Replace"
		}
		if s.On("<=1.1") {
			eviction = "Evicted pod"
		}
		for _, told := range []struct {
			object          client.Object
			reason, message string
		}{
			{old.Node, "DisruptionTerminating", "Disrupting Node: " + cause},
			{old.Claim, "DisruptionTerminating", "Disrupting NodeClaim: " + cause},
			{old.Pod, "Evicted", eviction},
		} {
			s.Await(ctx, told.object, reconcile.Normal(told.reason).After(release))
			Expect(eventsWithReason(ctx, s, told.object, told.reason)).To(HaveEach(HaveField("Message", told.message)))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "events/condition-transitions",
	Title:    "When a NodeClaim's condition changes, an event named after the condition says so, in the default namespace",
	Takes:    15 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.TemplateStartupTaint())
		claim := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Create(ctx, pool, fixtures.Deployment("app", fixtures.On(pool))))
		node := awaitBlockedByStartupTaint(ctx, s, claim)
		// Karpenter reports a transition only from a value that it has seen.
		s.AwaitMetricAtLeast(ctx, unknownConditionOf(claim, "Initialized"), 1)

		By("letting the node initialize")
		release := s.Update(ctx, node, fixtures.RemoveStartupTaint())
		s.Await(ctx, claim, reconcile.Normal("Initialized", "Status: Unknown -> True").After(release), reconcile.Normal("Ready", "-> True").After(release))
		for _, reason := range []string{"Initialized", "Ready"} {
			Expect(eventsWithReason(ctx, s, claim, reason)).To(HaveEach(HaveField("Namespace", metav1.NamespaceDefault)))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "events/pod-warnings",
	Title:    "A pending pod's warning spells out the taint or the counts by zone that keep it out, and a running pod gets none when its node's replacement fails to launch",
	Takes:    60 * time.Second,
	Releases: ">=1.6",
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.NoOtherPools},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		_, old := runApp(ctx, s, pool, fixtures.PodAnnotation("example.com/note", "unrelated"))

		By("drifting a node, whose first replacement finds no spot capacity")
		s.Steer(ctx, cloud.RunOutOf(cloud.Shortage{CapacityType: karpv1.CapacityTypeSpot}))
		edit := s.Update(ctx, pool, fixtures.Drift(), fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand))
		shortage := reconcile.Warning("InsufficientCapacityError")
		s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, edit), shortage)
		// Karpenter sends its events in order, so an earlier warning would have arrived.
		s.Await(ctx, old.Pod, reconcile.Normal("Evicted"))
		s.Never(ctx, old.Pod, shortage, reconcile.Warning("InvalidDoNotDisruptAnnotation"))
		s.Await(ctx, old.Claim, reconcile.Deleted())

		By("filling both zones of a tainted NodePool")
		taint := corev1.Taint{Key: "plumbline.test/dedicated", Effect: corev1.TaintEffectNoSchedule}
		zonal := fixtures.NodePool("zonal", fixtures.TemplateTaint(taint), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone, fixtures.ZoneB))
		createPoolsUntilReady(ctx, s, zonal)
		apart := fixtures.Deployment("apart", fixtures.On(zonal), fixtures.Tolerating(taint), onePerZone)
		createAndAwait(ctx, s, apart)
		s.Update(ctx, apart, fixtures.Replicas(2))
		s.AwaitAllRunning(ctx, apart)

		By("adding a pod that has no zone left, and one without the toleration")
		third := s.AwaitNew[*corev1.Pod](ctx, s.Update(ctx, apart, fixtures.Replicas(3)))
		stranger := fixtures.Pod("stranger", fixtures.On(zonal))
		s.Create(ctx, stranger)
		s.Await(ctx, third, reconcile.Warning("FailedScheduling", fmt.Sprintf("counts = %s: 1, %s: 1", fixtures.Zone, fixtures.ZoneB)))
		s.Await(ctx, stranger, reconcile.Warning("FailedScheduling", "did not tolerate", taint.ToString()))
	},
})

func eventsWithReason(ctx context.Context, s *e2e.Scenario, about client.Object, reason string) []*corev1.Event {
	GinkgoHelper()
	return slices.DeleteFunc(s.Ever[*corev1.Event](ctx), func(event *corev1.Event) bool {
		named := event.InvolvedObject
		// Up to 1.5, Evicted gives its pod's name and no UID.
		byName := named.UID == "" && named.Namespace == about.GetNamespace() && named.Name == about.GetName()
		return event.Reason != reason || named.UID != about.GetUID() && !byName
	})
}
