package suites

import (
	"context"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/aws"
)

// orphanGrace is how old an instance must be for Karpenter to collect it.
const orphanGrace = 30 * time.Second

var _ = e2e.Register(e2e.Spec{
	ID:    "aws/garbage-collects-orphans",
	Title: "An instance with the cluster's tags and no NodeClaim is terminated and its Node deleted, and one with another cluster's tags is left alone",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl, e2e.AuditLog},
	Caveat: "Karpenter has just started, and so looks every 10 s. Later it looks every 2 minutes. " +
		"On the real clock the launches are backdated, so the 30 s for which it spares an instance are not shown.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("seeing Karpenter pass over another cluster's instance")
		foreign, foreignNode, _ := plantAgedOrphan(ctx, s, "another")
		awaitOrphanCheck(ctx, s)
		foreignRuns := ContainElement(And(HaveField("ID", foreign.ID), HaveField("State", aws.Running)))
		Expect(s.AWS().Instances(ctx)).To(foreignRuns, "all instances")

		By("launching one that differs only in the cluster's name")
		orphan, orphanNode, release := plantAgedOrphan(ctx, s, aws.ClusterName)
		termination := awaitCallAbout(ctx, s, "TerminateInstances", orphan, release)
		Expect(termination.Time.Sub(orphan.Launched)).To(BeNumerically(">=", orphanGrace), "the instance's age at its termination")
		s.Await(ctx, orphanNode, reconcile.DeleteRequested(), reconcile.Deleted())
		Expect(s.AWS().Instances(ctx)).To(foreignRuns, "all instances")
		s.Never(ctx, foreignNode, reconcile.Deleting())

		s.AWS().Terminate(ctx, foreign.ID)
		s.Await(ctx, foreignNode, reconcile.Deleted())
	},
})

// plantAgedOrphan plants an instance as a cluster's Karpenter would have launched it, and lets it grow old enough to collect.
// On the real clock it is backdated, and ours is stopped until the Node has joined, so that its first look finds both.
func plantAgedOrphan(ctx context.Context, s *e2e.Scenario, cluster string) (aws.Instance, *corev1.Node, history.Mark) {
	GinkgoHelper()
	stray := aws.Stray{Type: ec2Small, Zone: aws.ZoneA, Tags: aws.Tags{
		awsv1.NodePoolTagKey: "pool", awsv1.NodeClassTagKey: s.AWS().NodeClass().Name,
		awsv1.EKSClusterNameTagKey: cluster, "kubernetes.io/cluster/" + cluster: "owned",
	}}
	if s.OnVirtualClock() {
		before := s.Advance(ctx, 0)
		instance, node := s.AWS().Plant(ctx, stray), s.AwaitNew[*corev1.Node](ctx, before)
		s.Advance(ctx, orphanGrace)
		return instance, node, before
	}
	stray.Age = 2 * orphanGrace
	stop := s.StopKarpenter(ctx)
	instance, node := s.AWS().Plant(ctx, stray), s.AwaitNew[*corev1.Node](ctx, stop)
	return instance, node, s.StartKarpenter(ctx)
}

func awaitOrphanCheck(ctx context.Context, s *e2e.Scenario) {
	GinkgoHelper()
	if s.On("1.0") {
		// Its controller has the name of the core's, which polls every 2 minutes, so the calls tell more than the metric.
		for range 2 {
			s.AWS().AwaitCall(ctx, "DescribeInstances", s.Advance(ctx, time.Second), "lists the cluster's", func(call aws.Call) bool { return len(call.Resources) == 0 })
		}
		return
	}
	awaitPollBy(ctx, s, "instance.garbagecollection", 10*time.Second)
}
