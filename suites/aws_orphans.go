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

var _ = e2e.Register(e2e.Spec{
	ID:    "aws/garbage-collects-orphans",
	Title: "An instance with the cluster's tags and no NodeClaim is terminated and its Node deleted, and one with another cluster's tags is left alone",
	Takes: 20 * time.Second,
	Needs: []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics, e2e.KarpenterControl, e2e.AuditLog},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		By("seeing Karpenter pass over another cluster's instance")
		foreign, foreignNode, _ := plantOrphanAndRestart(ctx, s, "another")
		s.AwaitMetricAtLeast(ctx, reconcilesOf("instance.garbagecollection").With("result", "requeue_after"), 1)
		foreignRuns := ContainElement(And(HaveField("ID", foreign.ID), HaveField("State", aws.Running)))
		Expect(s.AWS().Instances(ctx)).To(foreignRuns, "all instances")

		By("launching one that differs only in the cluster's name")
		orphan, orphanNode, release := plantOrphanAndRestart(ctx, s, aws.ClusterName)
		awaitCallAbout(ctx, s, "TerminateInstances", orphan, release)
		s.Await(ctx, orphanNode, reconcile.DeleteRequested(), reconcile.Deleted())
		Expect(s.AWS().Instances(ctx)).To(foreignRuns, "all instances")
		s.Never(ctx, foreignNode, reconcile.Deleting())

		s.AWS().Terminate(ctx, foreign.ID)
		s.Await(ctx, foreignNode, reconcile.Deleted())
	},
})

// plantOrphanAndRestart plants an instance as a cluster's Karpenter would have launched it a minute ago.
// Ours is stopped until the Node has joined, so that its first look finds both.
func plantOrphanAndRestart(ctx context.Context, s *e2e.Scenario, cluster string) (aws.Instance, *corev1.Node, history.Mark) {
	GinkgoHelper()
	stop := s.StopKarpenter(ctx)
	instance := s.AWS().Plant(ctx, aws.Stray{Type: ec2Small, Zone: aws.ZoneA, Age: time.Minute, Tags: aws.Tags{
		awsv1.NodePoolTagKey: "pool", awsv1.NodeClassTagKey: s.AWS().NodeClass().Name,
		awsv1.EKSClusterNameTagKey: cluster, "kubernetes.io/cluster/" + cluster: "owned",
	}})
	node := s.AwaitNew[*corev1.Node](ctx, stop)
	return instance, node, s.StartKarpenter(ctx)
}
