package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:          "events/why-not-disrupted",
	Title:       "DisruptionBlocked says so if a node has not joined, registered or initialized, has no NodePool, is already being deleted, or is kept for a pending pod",
	Takes:       70 * time.Second,
	Needs:       []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.KarpenterControl},
	Releases:    ">=1.2",
	Differences: []e2e.Difference{{Releases: "1.2 - 1.14", Behaviour: "A node that has not registered is only said not to be initialized."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		slow := fixtures.KWOKNodeClass("slow", fixtures.RegistrationDelay(time.Hour))
		s.Create(ctx, slow)
		standalone := func(name, reaches string, options ...fixtures.PoolOption) *karpv1.NodeClaim {
			claim := fixtures.NodeClaim(name, append(options, fixtures.InstanceTypes(fixtures.TypeWith1CPU))...)
			s.Create(ctx, claim)
			s.Await(ctx, claim, reconcile.True(reaches))
			return claim
		}
		unjoined, starting := standalone("unjoined", "Launched", fixtures.NodeClass(slow.Name)), standalone("starting", "Registered", fixtures.TemplateStartupTaint())
		poolless, orphan := standalone("poolless", "Ready"), standalone("orphan", "Ready")
		s.Update(ctx, nodeNamedBy(ctx, s, orphan), func(node *corev1.Node) { node.Labels[karpv1.NodePoolLabelKey] = "missing" })
		// Karpenter goes by these labels, which a Node lacks for only a moment when it joins.
		unregistered, notYet := standalone("unregistered", "Ready"), "isn't initialized"
		s.Update(ctx, nodeNamedBy(ctx, s, unregistered), func(node *corev1.Node) {
			delete(node.Labels, karpv1.NodeRegisteredLabelKey)
			delete(node.Labels, karpv1.NodeInitializedLabelKey)
		})
		if s.On(">=1.15") {
			notYet += " nor registered"
		}
		pool := fixtures.NodePool("pool")
		app, nominated := runApp(ctx, s, pool)
		deleted := createAndAwait(ctx, s, fixtures.Pod("guarded", fixtures.On(pool), fixtures.DoNotDisrupt(), fixtures.ApartFrom(app)))
		s.Delete(ctx, deleted.Claim)

		By("adding a pod that Karpenter expects on a running node, and that no scheduler binds")
		// Older releases launch a node for the guarded pod, where this one would fit too.
		waiting := fixtures.Pod("waiting", fixtures.On(pool), fixtures.Beside(app, corev1.LabelHostname))
		createUnbound(ctx, s, waiting)

		By("reading why Karpenter passes over each node")
		// A pass that finds the NodePool briefly unready after its edit renews no nomination. This makes one last 30 s, and outlive such a pass.
		restart := s.RestartKarpenter(ctx, e2e.Setting{Name: "BATCH_MAX_DURATION", Value: "15s"})
		s.Await(ctx, unjoined, reconcile.Event("DisruptionBlocked", "does not have an associated node").After(restart))
		for _, blocked := range []struct {
			claim *karpv1.NodeClaim
			why   []string
		}{
			{unregistered, []string{notYet}},
			{starting, []string{"isn't initialized"}},
			{poolless, []string{"doesn't have required label", karpv1.NodePoolLabelKey}},
			{orphan, []string{"not found", "missing"}},
			{deleted.Claim, []string{"deleting or marked for deletion"}},
			{nominated.Claim, []string{"nominated for a pending pod"}},
		} {
			event := reconcile.Normal("DisruptionBlocked", blocked.why...).After(restart)
			s.Await(ctx, blocked.claim, event)
			s.Await(ctx, nodeNamedBy(ctx, s, blocked.claim), event)
		}

		By("drifting the NodePool, which neither marks the deleted node nor disrupts the one that the pod waits for")
		driftAndAwait(ctx, s, pool, nominated.Claim)
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, nominated)
		s.Never(ctx, deleted.Claim, reconcile.True("Drifted"))

		By("deleting both pods")
		release := s.Delete(ctx, waiting)
		s.Delete(ctx, deleted.Pod)
		s.Await(ctx, nominated.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleting().After(release))
	},
})
