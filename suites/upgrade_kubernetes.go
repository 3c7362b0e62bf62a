package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "upgrade/kubernetes-keeps-jobs",
	Title:    "Upgrading the control plane by one minor version leaves a running GPU job and its node alone",
	Takes:    60 * time.Second,
	Needs:    []e2e.Capability{e2e.KubernetesUpgrade, e2e.AuditLog, e2e.Metrics, e2e.SimulatedWorld},
	Caveat:   "Kubelets are simulated and keep their version. A real provider may drift its nodes to a new image after a control plane's upgrade.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(gpu.TypeWith1))
		job := fixtures.Job("training", fixtures.On(pool), fixtures.GPUs(1))
		s.Create(ctx, pool, job)
		training := s.AwaitRunning(ctx, job)

		By("upgrading Kubernetes")
		if s.Supports(e2e.RealKubelet) {
			s.Waive(invariant.NotNegative, "a static pod's new mirror has the old one's PodScheduled, which Karpenter takes for a binding before its creation")
		}
		upgrade := s.UpgradeKubernetes(ctx)

		By("seeing Karpenter launch a node on the new control plane, and examine the old one")
		launched := createAndAwait(ctx, s, fixtures.Deployment("newcomer", fixtures.On(pool), fixtures.GPUs(1))).Claim
		Expect(s.AwaitNew[*karpv1.NodeClaim](ctx, upgrade).Name).To(Equal(launched.Name), "the first NodeClaim after the upgrade")
		awaitDriftCheck(ctx, s, pool, training.Claim)
		s.AwaitDisruptionPasses(ctx)
		expectNeverDisturbed(ctx, s, training)
		s.Expect(ctx, training.Node, reconcile.Advertises(gpu.Resource, 1))
		Expect(s.AwaitRunning(ctx, job).Pod.UID).To(Equal(training.Pod.UID), "the job's pod")

		By("letting the job finish, and seeing its node go once it is empty")
		told := s.Update(ctx, training.Pod, fixtures.Exit(0))
		s.Await(ctx, job, reconcile.True(string(batchv1.JobComplete)).WithoutGeneration().After(told))
		s.Never(ctx, job, reconcile.That("to count a failed pod", func(job *batchv1.Job) error {
			if job.Status.Failed == 0 {
				return fmt.Errorf("it counts %d", job.Status.Failed)
			}
			return nil
		}))
		s.Await(ctx, training.Claim, reconcile.Deleted().After(told))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "upgrade/no-deprecated-apis",
	Title:    "From its start to the end of a drain, Karpenter calls no API that Kubernetes plans to remove",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.AuditLog, e2e.KarpenterControl},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("restarting Karpenter, so that the watches it opens are seen")
		s.RestartKarpenter(ctx)

		By("launching, drifting and draining a node")
		pool := fixtures.NodePool("pool")
		app, old := runOneAppOn(ctx, s, pool)
		awaitDrainAfter(ctx, s, old, s.Update(ctx, pool, fixtures.Drift()))
		s.AwaitRunning(ctx, app)

		By("calling a deprecated API, to show that the log would tell")
		s.Record[*corev1.Endpoints](ctx) //nolint:staticcheck // being deprecated is what it is for

		By("stopping Karpenter, as a watch is marked deprecated only when it ends")
		s.StopKarpenter(ctx)
		var seen, toRemove []string
		var controlShows bool
		for _, call := range awaitEndedCalls(ctx, s, pool) {
			switch {
			case !call.ByKarpenter:
				controlShows = controlShows || call.Deprecated && call.API == "v1/endpoints"
			case call.RemovedIn != "":
				toRemove = append(toRemove, fmt.Sprintf("%s %s, which goes in Kubernetes %s", call.Verb, call.API, call.RemovedIn))
			default:
				seen = append(seen, call.Verb+" "+call.API)
			}
		}
		Expect(toRemove).To(BeEmpty(), "Karpenter's calls of APIs that are to be removed")
		Expect(seen).To(ContainElements(
			"watch v1/pods", "watch policy/v1/poddisruptionbudgets", "create karpenter.sh/v1/nodeclaims", "create v1/pods/eviction",
		), "Karpenter's calls in the audit log")
		if !controlShows {
			Skip("the audit log did not mark Endpoints as deprecated, as it does from Kubernetes 1.33, so its silence proves nothing")
		}
	},
})

// awaitEndedCalls returns all calls so far, once the audit log has the end of each kind of watch that Karpenter opened.
func awaitEndedCalls(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (ended []history.Call) {
	GinkgoHelper()
	s.Await(ctx, pool, reconcile.InHistory("to be watched by Karpenter no more, nor anything else", func(h *history.History, _ history.Ref) error {
		var opened []history.Call
		ended = nil
		for _, record := range h.Records() {
			if call := record.Call; call != nil && call.Open {
				opened = append(opened, *call)
			} else if call != nil {
				ended = append(ended, *call)
			}
		}
		for _, watch := range opened {
			if !slices.ContainsFunc(ended, func(call history.Call) bool {
				return call.ByKarpenter && call.Verb == watch.Verb && call.API == watch.API
			}) {
				return fmt.Errorf("its watch of %s has not ended", watch.API)
			}
		}
		return nil
	}))
	return ended
}
