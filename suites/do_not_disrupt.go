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
	ID:       "do-not-disrupt/pod-blocks",
	Title:    "A do-not-disrupt pod keeps its node from drift and consolidation, until the pod ends or loses the annotation",
	Takes:    70 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl, e2e.SimulatedWorld},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		driftingPool, roomyPool := fixtures.NodePool("drifting"), fixtures.NodePool("roomy", onlyLargeNodes(s))
		job := fixtures.Job("job", fixtures.On(driftingPool), fixtures.DoNotDisrupt())
		free := fixtures.Deployment("free", fixtures.On(driftingPool), fixtures.ApartFrom(job))
		// A new node does not make kube-scheduler retry a pod that only another pod's anti-affinity kept out.
		fixtures.ApartFrom(free)(&job.Spec.Template)
		app := fixtures.Deployment("app", fixtures.On(roomyPool), fixtures.DoNotDisrupt())
		s.Create(ctx, driftingPool, roomyPool, job, free, app)
		drifted, control, oversized := s.AwaitRunning(ctx, job), s.AwaitRunning(ctx, free), s.AwaitRunning(ctx, app)
		forgetEarlyEvents(ctx, s)

		By("drifting one NodePool, and offering the other a smaller type")
		edit := s.Update(ctx, driftingPool, fixtures.Drift())
		s.Update(ctx, roomyPool, smallNodesToo(s), fixtures.ConsolidateAfter(0))
		s.Await(ctx, drifted.Claim, reconcile.True("Drifted").After(edit))
		s.Await(ctx, oversized.Claim, reconcile.True("Consolidatable").After(edit))

		By("seeing Karpenter replace only the node without such a pod")
		s.AwaitDisruptionPasses(ctx)
		s.Await(ctx, control.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted())
		s.ExpectUntouched(ctx, drifted, oversized)
		s.Await(ctx, drifted.Claim, blockedByPodAnnotation())
		s.Await(ctx, oversized.Claim, blockedByPodAnnotation())

		By("letting one pod succeed, and removing the other's annotation")
		release := s.Update(ctx, drifted.Pod, fixtures.Exit(0))
		s.Update(ctx, oversized.Pod, fixtures.AllowDisruption)
		s.Await(ctx, drifted.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
		s.Await(ctx, oversized.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonUnderutilized), reconcile.Deleted().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "do-not-disrupt/node-blocks",
	Title:    "A Node annotated do-not-disrupt is kept when it is empty or drifted, even with a termination grace period",
	Takes:    80 * time.Second,
	Needs:    []e2e.Capability{e2e.Metrics, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		bounded := fixtures.TerminationGracePeriod(30 * time.Second)
		idlePool, driftingPool := fixtures.NodePool("idle", bounded), fixtures.NodePool("drifting", bounded)
		leaving, staying := fixtures.Pod("leaving", fixtures.On(idlePool)), fixtures.Deployment("staying", fixtures.On(driftingPool))
		s.Create(ctx, idlePool, driftingPool, leaving, staying)
		empty, drifted := s.AwaitRunning(ctx, leaving), s.AwaitRunning(ctx, staying)
		s.Update(ctx, empty.Node, fixtures.ForbidDisruption)
		s.Update(ctx, drifted.Node, fixtures.ForbidDisruption)
		s.Delete(ctx, leaving)
		forgetEarlyEvents(ctx, s)

		By("making one node empty and consolidatable, and drifting the other")
		s.Await(ctx, leaving, reconcile.Deleted())
		edit := s.Update(ctx, idlePool, fixtures.ConsolidateAfter(0))
		s.Update(ctx, driftingPool, fixtures.Drift())
		s.Await(ctx, empty.Claim, reconcile.True("Consolidatable").After(edit))
		s.Await(ctx, drifted.Claim, reconcile.True("Drifted").After(edit))

		By("seeing Karpenter consider both, and decline")
		s.AwaitDisruptionPasses(ctx)
		s.ExpectUntouched(ctx, empty, drifted)
		blockedEvent := reconcile.Event("DisruptionBlocked", `blocked through the "karpenter.sh/do-not-disrupt" annotation`)
		s.Await(ctx, empty.Node, blockedEvent)
		s.Await(ctx, drifted.Node, blockedEvent)

		By("removing the annotations")
		release := s.Update(ctx, empty.Node, fixtures.AllowDisruption)
		s.Update(ctx, drifted.Node, fixtures.AllowDisruption)
		s.Await(ctx, empty.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonEmpty), reconcile.Deleted().After(release))
		s.Await(ctx, drifted.Claim, reconcile.DisruptedFor(karpv1.DisruptionReasonDrifted), reconcile.Deleted().After(release))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "do-not-disrupt/holds-manual-drain",
	Title:    "Without a termination grace period, a do-not-disrupt pod is never evicted, and blocks the drain even of a node that is deleted by hand",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool, controlPool := fixtures.NodePool("pool"), fixtures.NodePool("control")
		guarded, free := fixtures.Pod("guarded", fixtures.On(pool), fixtures.DoNotDisrupt()), fixtures.Pod("free", fixtures.On(pool))
		bystander := fixtures.Pod("bystander", fixtures.On(controlPool))
		s.Create(ctx, pool, controlPool, guarded, free, bystander)
		blocked, control := sharedNode(s.AwaitRunning(ctx, guarded), s.AwaitRunning(ctx, free)), s.AwaitRunning(ctx, bystander)

		By("deleting the NodeClaim, and seeing the free pod go")
		s.Delete(ctx, blocked.Claim)
		s.Await(ctx, free, reconcile.Evicted(), reconcile.Event("Evicted"), reconcile.Deleted())
		s.Await(ctx, blocked.Node, reconcile.Event("FailedDraining"))

		By("seeing the annotated pod and its node outlast the whole drain of another node")
		awaitDrainAfter(ctx, s, control, s.Delete(ctx, control.Claim))
		s.Never(ctx, guarded, reconcile.EvictionRequested(), reconcile.Deleting())
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("removing the annotation")
		awaitDrainAfter(ctx, s, blocked, s.Update(ctx, guarded, fixtures.AllowDisruption))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "do-not-disrupt/duration",
	Title:       "A duration in a pod's do-not-disrupt annotation protects it for that long from its start, and a value that is neither a duration nor true is ignored",
	Takes:       85 * time.Second,
	Needs:       []e2e.Capability{e2e.AuditLog, e2e.QuickNodes},
	Differences: []e2e.Difference{{Releases: "<=1.11", Behaviour: "Only the value true protects a pod; a duration is ignored."}},
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const short, long = 30 * time.Second, 60 * time.Second
		pool := fixtures.NodePool("pool")
		annotated := func(value string) *corev1.Pod {
			return fixtures.Pod("for-"+value, fixtures.On(pool), fixtures.PodAnnotation(karpv1.DoNotDisruptAnnotationKey, value))
		}
		timed := []struct {
			pod        *corev1.Pod
			protection time.Duration
		}{{annotated("30s"), short}, {annotated("60s"), long}}
		forever, invalid := annotated("true"), annotated("soon")
		s.Create(ctx, pool, timed[0].pod, timed[1].pod, forever, invalid)
		blocked := sharedNode(s.AwaitRunning(ctx, forever), s.AwaitRunning(ctx, invalid), s.AwaitRunning(ctx, timed[0].pod), s.AwaitRunning(ctx, timed[1].pod))
		s.RequireSetUpBy(s.Latest(ctx, timed[0].pod).Status.StartTime.Add(short - drainSlack))

		By("deleting the NodeClaim, and seeing the pod with the invalid value evicted at once")
		deletion := s.Delete(ctx, blocked.Claim)
		expectInWindow(s.Await(ctx, invalid, reconcile.Evicted()), deletion.Time, drainSlack)

		if s.On(">=1.12") {
			s.Await(ctx, invalid, reconcile.Warning("InvalidDoNotDisruptAnnotation"))
			By("seeing each timed pod evicted once its time is up")
			for _, t := range timed {
				end := s.Latest(ctx, t.pod).Status.StartTime.Add(t.protection)
				expectInWindow(s.Await(ctx, t.pod, reconcile.EvictionRequested()), end, longestEvictionRetry+drainSlack)
				s.Await(ctx, t.pod, reconcile.Evicted(), reconcile.Event("DoNotDisruptUntil"), reconcile.Event("DoNotDisruptGracePeriodElapsed"))
			}
		} else {
			By("seeing the timed pods evicted at once too")
			for _, t := range timed {
				expectInWindow(s.Await(ctx, t.pod, reconcile.Evicted()), deletion.Time, drainSlack)
				s.Never(ctx, t.pod, reconcile.Event("DoNotDisruptUntil"))
			}
			s.Never(ctx, invalid, reconcile.Event("InvalidDoNotDisruptAnnotation"))
		}

		By("seeing the pod with the value true stay")
		s.Await(ctx, timed[1].pod, reconcile.Deleted())
		s.Never(ctx, forever, reconcile.EvictionRequested(), reconcile.Deleting())
		s.Never(ctx, blocked.Node, reconcile.Deleted())

		By("removing its annotation")
		awaitDrainAfter(ctx, s, blocked, s.Update(ctx, forever, fixtures.AllowDisruption))
	},
})

func blockedByPodAnnotation() reconcile.Condition {
	return reconcile.Event("DisruptionBlocked", `has "karpenter.sh/do-not-disrupt" annotation`)
}
