package suites

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "static/holds-replicas",
	Title:    "A static NodePool keeps exactly as many nodes as its replicas say, even if they are empty",
	Takes:    50 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		taint := corev1.Taint{Key: "dedicated", Value: "batch", Effect: corev1.TaintEffectNoSchedule}
		pool := staticPool(s, "pool", 2, fixtures.ConsolidateAfter(0), fixtures.TemplateLabel("team", "batch"), fixtures.TemplateTaint(taint))
		doomed, never := staticPool(s, "doomed", 2), staticPool(s, "never", 1, fixtures.NeverConsolidate())
		dynamic := fixtures.NodePool("dynamic", fixtures.ConsolidateAfter(0))
		visitor := fixtures.Deployment("visitor", fixtures.On(dynamic))
		s.Create(ctx, pool, doomed, never, dynamic, visitor)
		control := s.AwaitRunning(ctx, visitor)
		unconcerned := awaitStaticSize(ctx, s, never, 1)[0]
		s.Delete(ctx, visitor)
		first := awaitStaticSize(ctx, s, pool, 2)
		for _, machine := range first {
			s.Expect(ctx, machine.Claim, reconcile.HasLabel("team", "batch"))
			Expect(machine.Claim.Spec.Taints).To(ContainElement(taint), "the taints of %s", machine.Claim.Name)
			s.Expect(ctx, machine.Node, reconcile.HasLabel("team", "batch"), reconcile.Tainted(taint))
		}

		By("deleting another static NodePool, which has nodes")
		orphans := awaitStaticSize(ctx, s, doomed, 2)
		removal := s.Delete(ctx, doomed)

		By("scaling to 3")
		s.Scale(ctx, pool, 3)
		third := awaitStaticSize(ctx, s, pool, 3)[2]

		By("deleting a NodeClaim, and seeing another made before it is gone")
		s.Update(ctx, third.Claim, linger)
		loss := s.Delete(ctx, third.Claim)
		s.AwaitEver[*karpv1.NodeClaim](ctx, 4, reconcile.InPool(pool))
		s.Update(ctx, third.Claim, stopLingering)
		s.Await(ctx, third.Claim, reconcile.Deleted().After(loss))
		kept := awaitStaticSize(ctx, s, pool, 3)

		By("seeing an empty node of a dynamic NodePool go, and the static ones stay")
		s.Await(ctx, control.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleting())
		s.ExpectUntouched(ctx, slices.Concat(first, kept)...)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool), reconcile.True("Consolidatable"))).To(BeEmpty(), "consolidatable static NodeClaims")
		// Its consolidateAfter is not why a static node stays.
		s.Never(ctx, unconcerned.Node, reconcile.Event("Unconsolidatable"))

		By("scaling to 0")
		s.Scale(ctx, pool, 0)
		awaitStaticSize(ctx, s, pool, 0)
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool))).To(HaveLen(4), "all of the NodePool's NodeClaims")

		By("seeing that the deleted NodePool's nodes have gone")
		for _, orphan := range orphans {
			s.Await(ctx, orphan.Node, reconcile.Deleted().After(removal))
		}
		s.AwaitCount[*karpv1.NodeClaim](ctx, 0, reconcile.InPool(doomed))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "static/node-limit",
	Title:    "A static NodePool never exceeds limits.nodes, however its replicas change, and takes no weight and no other limit",
	Takes:    70 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.Metrics, e2e.KarpenterControl},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	Caveat:   "A NodeClaim that is deleted the moment it is made can count against the limit until Karpenter restarts, so the spec restarts it after the quick changes.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, dynamic := staticPool(s, "pool", 5, fixtures.Limit("nodes", "3")), fixtures.NodePool("dynamic")
		start := s.Create(ctx, pool, dynamic)
		s.AwaitCount[*karpv1.NodeClaim](ctx, 3, servingIn(pool)...)

		By("trying what a static NodePool may not have")
		for _, refused := range []struct {
			pool          *karpv1.NodePool
			patch, reason string
		}{
			{pool, `{"spec": {"weight": 10}}`, "'weight' is not supported on static NodePools"},
			{pool, `{"spec": {"limits": {"cpu": "100"}}}`, "only 'limits.nodes' is supported on static NodePools"},
			{pool, `{"spec": {"replicas": null}}`, "Cannot transition NodePool between static"},
			{dynamic, `{"spec": {"replicas": 1}}`, "Cannot transition NodePool between static"},
		} {
			_, err := s.DryRun(ctx, refused.pool, refused.patch)
			Expect(err).To(MatchError(ContainSubstring(refused.reason)), "the answer to %s", refused.patch)
		}

		By("changing the replicas quickly while a drifted node is being replaced")
		s.Update(ctx, pool, fixtures.Drift(), fixtures.Static(2))
		s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.True("DisruptionReason"))
		for _, replicas := range []int64{5, 2, 6, 3, 4} {
			s.Scale(ctx, pool, replicas)
		}
		// The passes let the launches and deletions play out. The Caveat explains the restart.
		s.AwaitDisruptionPasses(ctx)
		s.RestartKarpenter(ctx)
		s.AwaitCount[*karpv1.NodeClaim](ctx, 3, servingIn(pool)...)

		By("seeing Karpenter look at 6 replicas under a limit that is already exceeded, and launch no more")
		s.Update(ctx, pool, fixtures.Limit("nodes", "2"))
		s.Await(ctx, pool, reconcile.True("Ready"))
		looks := reconcilesOf("static.provisioning").With("result", "requeue_after")
		before, _ := s.ReadMetric(ctx, looks)
		s.Scale(ctx, pool, 6)
		s.AwaitMetricAtLeast(ctx, looks, before+1)
		_, most := s.AtOnce[*karpv1.NodeClaim](ctx, start, reconcile.InPool(pool))
		Expect(most).To(Equal(3), "the most NodeClaims at once")

		By("raising the limit")
		s.Update(ctx, pool, fixtures.Limit("nodes", "5"))
		s.AwaitCount[*karpv1.NodeClaim](ctx, 5, servingIn(pool)...)
		_, most = s.AtOnce[*karpv1.NodeClaim](ctx, start, reconcile.InPool(pool))
		Expect(most).To(Equal(5), "the most NodeClaims at once, under the raised limit")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "static/scale-down-order",
	Title:    "A static NodePool scales down whatever its budget: empty nodes first, then the least busy, and those with do-not-disrupt pods last",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.AuditLog},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := staticPool(s, "pool", 4, fixtures.Budget("0"))
		s.Create(ctx, pool)
		machines := awaitStaticSize(ctx, s, pool, 4)
		// The order of leaving is neither that of creation nor its reverse.
		empty, quiet, busy, protected := machines[2], machines[0], machines[3], machines[1]
		run := func(name string, replicas int32, machine e2e.Placement, options ...fixtures.PodOption) []e2e.Placement {
			options = append(options, fixtures.On(pool), fixtures.Selecting(corev1.LabelHostname, machine.Node.Labels[corev1.LabelHostname]))
			app := fixtures.Replicated(name, replicas, options...)
			s.Create(ctx, app)
			return s.AwaitAllRunning(ctx, app)
		}
		pods := slices.Concat(run("three", 3, busy), run("one", 1, quiet))
		guarded := run("guarded", 1, protected, fixtures.DoNotDisrupt())[0].Pod
		// Karpenter sees pods in order, so with the last it has seen them all.
		s.Await(ctx, protected.Claim, reconcile.That("to have a lastPodEventTime", func(claim *karpv1.NodeClaim) error {
			if claim.Status.LastPodEventTime.IsZero() {
				return errors.New("it has none")
			}
			return nil
		}))

		order := []e2e.Placement{empty, quiet, busy, protected}
		for i, which := range []string{"empty node", "node with one pod", "node with three pods"} {
			By("scaling down by one, for the " + which + " to go")
			staying := order[i+1:]
			step := s.Scale(ctx, pool, int64(len(staying)))
			s.AwaitEver[*karpv1.NodeClaim](ctx, i+1, reconcile.Deleting())
			s.ExpectUntouched(ctx, staying...)
			s.Await(ctx, order[i].Node, reconcile.Deleted().After(step))
		}
		for _, placement := range pods {
			s.Await(ctx, placement.Pod, reconcile.Evicted())
		}

		By("scaling to 0, and letting the last pod go")
		s.Await(ctx, protected.Claim, reconcile.Deleting().After(s.Scale(ctx, pool, 0)))
		release := s.Update(ctx, guarded, fixtures.AllowDisruption)
		s.Await(ctx, guarded, reconcile.Evicted().After(release))
		s.Await(ctx, protected.Node, reconcile.Deleted())
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.DeleteRequested())).To(BeEmpty(), "pods that Karpenter deleted directly")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "static/beside-dynamic",
	Title:    "Pods use a static NodePool's nodes where they fit, and otherwise get a node from a dynamic NodePool, never from the static one",
	Takes:    10 * time.Second,
	Needs:    []e2e.Capability{e2e.InstanceTypes, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The static NodePool has a type for the large pod, and by its name it would be tried first.
		static := staticPool(s, "static", 1, fixtures.InstanceTypes(s.Small().Name, s.Large().Name))
		dynamic := fixtures.NodePool("dynamic")
		s.Create(ctx, static, dynamic)
		existing := awaitStaticSize(ctx, s, static, 1)[0]

		By("creating a pod that fits the static node, and one that does not")
		small, large := fixtures.Deployment("small", fixtures.CPU(s.Small().CPU(50))), fixtures.Deployment("large", fixtures.CPU(s.Small().CPU(120)))
		s.Create(ctx, small, large)
		Expect(s.AwaitRunning(ctx, small).Node.Name).To(Equal(existing.Node.Name), "the small pod's node")
		s.Expect(ctx, s.AwaitRunning(ctx, large).Claim, reconcile.InPool(dynamic))
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(static))).To(HaveLen(1), "the static NodePool's NodeClaims")
		Expect(s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(dynamic))).To(HaveLen(1), "the dynamic NodePool's NodeClaims")
		s.ExpectUntouched(ctx, existing)
	},
})

func staticPool(s *e2e.Scenario, name string, replicas int64, options ...fixtures.PoolOption) *karpv1.NodePool {
	return fixtures.NodePool(name, append([]fixtures.PoolOption{fixtures.Static(replicas), fixtures.InstanceTypes(s.Small().Name)}, options...)...)
}

// servingIn wants a NodeClaim of the NodePool to be Ready, and not on its way out.
func servingIn(pool *karpv1.NodePool) []reconcile.Condition {
	return []reconcile.Condition{
		reconcile.InPool(pool), reconcile.True("Ready"), reconcile.Not(reconcile.Deleting()), reconcile.Not(reconcile.True("DisruptionReason")),
	}
}

// awaitStaticSize waits until a NodePool has so many machines, and says so in status.nodes.
func awaitStaticSize(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool, size int) []e2e.Placement {
	GinkgoHelper()
	machines := awaitClaimsWithNodes(ctx, s, pool, size)
	s.Await(ctx, pool, reconcile.That(fmt.Sprintf("to have status.nodes %d", size), func(pool *karpv1.NodePool) error {
		if pool.Status.Nodes == nil {
			return errors.New("it has none")
		} else if *pool.Status.Nodes != int64(size) {
			return fmt.Errorf("it has %d", *pool.Status.Nodes)
		}
		return nil
	}))
	return machines
}
