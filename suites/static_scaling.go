package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "static/scale-down-weighs",
	Title:    "A static NodePool that scales down spares pods of high priority, prefers a node that is nearer its expiry or was never launched, and removes all its surplus at once",
	Takes:    90 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider},
	Releases: ">=1.9",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// Karpenter looks at a static NodePool every minute anyway, so a scale-down must not take that long.
		const lifetime, promptly = 5 * time.Minute, 30 * time.Second
		highest := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "highest"}, Value: 1_000_000_000}
		ranked, surplus := staticPool(s, "ranked", 2), staticPool(s, "surplus", 3)
		ageing := staticPool(s, "ageing", 1, fixtures.ExpireAfter(lifetime), fixtures.Budget("0"))
		s.Create(ctx, highest, ranked, surplus, ageing)
		born := awaitStaticSize(ctx, s, ageing, 1)[0].Claim.CreationTimestamp
		s.Update(ctx, ageing, fixtures.NeverExpire(), fixtures.Static(2))

		// In each NodePool the last node is the one to stay.
		cases := []struct {
			pool     *karpv1.NodePool
			pods     []int
			priority string
			machines []e2e.Placement
		}{{pool: ranked, pods: []int{3, 1}, priority: highest.Name}, {pool: ageing, pods: []int{6, 5}}, {pool: surplus, pods: []int{0, 1, 2}}}
		var pods []*corev1.Pod
		for i := range cases {
			c := &cases[i]
			c.machines = awaitStaticSize(ctx, s, c.pool, len(c.pods))
			for n, machine := range c.machines {
				for range c.pods[n] {
					pod := fixtures.Pod(fmt.Sprint("pod-", len(pods)), fixtures.Selecting(corev1.LabelHostname, machine.Node.Labels[corev1.LabelHostname]))
					if n == len(c.machines)-1 {
						pod.Spec.PriorityClassName = c.priority
					}
					s.Create(ctx, pod)
					pods = append(pods, pod)
				}
			}
		}
		for _, pod := range pods {
			s.Await(ctx, pod, reconcile.InPhase(corev1.PodRunning))
		}

		By("scaling each NodePool to one, once six pods with a fifth of their node's life behind them weigh less than five")
		s.Advance(ctx, max(time.Second, born.Add(lifetime/5).Sub(s.Now())))
		for _, c := range cases {
			last := len(c.machines) - 1
			step := s.Scale(ctx, c.pool, 1)
			for _, machine := range c.machines[:last] {
				s.Await(ctx, machine.Claim, reconcile.Deleting().After(step).Within(promptly))
			}
			s.ExpectUntouched(ctx, c.machines[last])
		}

		By("scaling up with no instance type listed, which the provider refuses, and down again")
		running := awaitStaticSize(ctx, s, ageing, 1)[0]
		noTypes := func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements = fixtures.NodePool(pool.Name).Spec.Template.Spec.Requirements
		}
		unlaunched := s.AwaitNew[*karpv1.NodeClaim](ctx, s.Update(ctx, ageing, noTypes, fixtures.Static(2)))
		s.Await(ctx, unlaunched, reconcile.Reason("Launched", "LaunchFailed"))
		s.Await(ctx, unlaunched, reconcile.Deleting().After(s.Scale(ctx, ageing, 1)).Within(promptly))
		s.ExpectUntouched(ctx, running)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "static/waits-for-launches",
	Title:    "A Karpenter that starts while a NodeClaim has yet to be launched fills no static NodePool and disrupts no node, and a static NodePool also waits until it is Ready",
	Takes:    40 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.KWOKProvider, e2e.Metrics, e2e.NoOtherPools},
	Releases: ">=1.8",
	Gates:    []e2e.Gate{e2e.StaticCapacity},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		dynamic, class := fixtures.NodePool("dynamic"), fixtures.KWOKNodeClass("unready")
		_, old := runApp(ctx, s, dynamic)
		s.Create(ctx, class)
		s.UpdateStatus(ctx, class, fixtures.ClassUnready("ImageMissing"))

		By("creating a NodeClaim that lists no instance type, which the provider refuses")
		claim := fixtures.NodeClaim("claim")
		s.Create(ctx, claim)
		s.Await(ctx, claim, reconcile.Reason("Launched", "LaunchFailed"))

		By("starting Karpenter with a drifted node and two new static NodePools, and seeing it wait")
		s.StopKarpenter(ctx)
		s.Update(ctx, dynamic, fixtures.Drift())
		ready, unready := staticPool(s, "ready", 1), staticPool(s, "unready", 1, fixtures.NodeClass(class.Name))
		s.Create(ctx, ready, unready)
		s.StartKarpenter(ctx)
		s.Await(ctx, old.Claim, reconcile.True("Drifted"))
		s.Await(ctx, ready, reconcile.True("Ready"))
		unsynced := e2e.Metric{Name: "karpenter_cluster_state_unsynced_time_seconds"}
		waited, _ := s.ReadMetric(ctx, unsynced)
		s.AwaitMetricAtLeast(ctx, unsynced, waited+15)
		s.ExpectUntouched(ctx, old)
		Expect(claimsEverIn(ctx, s, ready)).To(BeEmpty(), "the NodeClaims of the NodePool that is Ready")

		By("deleting the NodeClaim")
		release := s.Delete(ctx, claim)
		awaitStaticSize(ctx, s, ready, 1)
		s.Await(ctx, old.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleting().After(release))
		Expect(claimsEverIn(ctx, s, unready)).To(BeEmpty(), "the NodeClaims of the NodePool that is not Ready")

		By("making the other NodePool's NodeClass ready")
		s.UpdateStatus(ctx, class, fixtures.ClassReady())
		awaitStaticSize(ctx, s, unready, 1)
	},
})
