package suites

import (
	"context"
	"strconv"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

const ec2PlacementCaveat = "The simulator's placement groups never fill up, and take instances in any zone."

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/placement-group",
	Title:       "Selecting a cluster placement group replaces an EC2NodeClass's nodes with ones in that group, of the types that support it",
	Takes:       35 * time.Second,
	Releases:    ">=1.11",
	Differences: []e2e.Difference{{Releases: "<=1.13", Behaviour: "Until its cache of offerings runs out, after up to 5 minutes, Karpenter also asks for types that do not support it."}},
	Needs:       []e2e.Capability{e2e.SimulatedAWS},
	Caveat:      ec2PlacementCaveat,
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		group := aws.PlacementGroup{ID: "pg-close", Name: "close"}
		s.AWS().Steer(ctx, aws.AddPlacementGroup(group))
		app, old := runApp(ctx, s, fixtures.NodePool("pool", fixtures.InstanceTypes(ec2Small, ec2Burstable)))
		Expect(fleetTypes(fleetOf(ctx, s, old.Claim))).To(ConsistOf(ec2Small, ec2Burstable), "the first fleet's types")
		Expect(old.Node.Labels).NotTo(HaveKey(awsv1.LabelPlacementGroupID), "the first Node's labels")

		By("selecting the group")
		edit := s.Update(ctx, s.AWS().NodeClass(), fixtures.PlacementGroup(group.Name))
		replacement := awaitReplacedFor(ctx, s, "NodeClassDrift", old, edit)
		offered := []string{ec2Small}
		if s.On("<=1.13") {
			offered = append(offered, ec2Burstable)
		}
		Expect(fleetTypes(fleetOf(ctx, s, replacement))).To(ConsistOf(offered), "the replacement's fleet's types")
		Expect(s.AWS().InstanceOf(ctx, replacement).Template.PlacementGroup).To(Equal(group.ID), "the replacement's placement group")
		s.Expect(ctx, s.AwaitRunning(ctx, app).Node, reconcile.HasLabel(awsv1.LabelPlacementGroupID, group.ID))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/partition-spread",
	Title:    "Pods can spread over the partitions of a placement group, and a node whose partition EC2 chose is labelled with it as it registers",
	Takes:    20 * time.Second,
	Releases: ">=1.11",
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	Caveat:   ec2PlacementCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := ec2PartitionedPool(ctx, s, 3)

		By("spreading three pods over three partitions")
		spread := fixtures.Replicated("spread", 3, fixtures.On(pool), fixtures.Spread(awsv1.LabelPlacementGroupPartition, 1, 3))
		s.Create(ctx, spread)
		Expect(ec2LabelledInstances(ctx, s, s.AwaitAllRunning(ctx, spread))).To(
			ConsistOf(HaveField("Template.Partition", 1), HaveField("Template.Partition", 2), HaveField("Template.Partition", 3)), "the instances")

		By("leaving the partitions of two more nodes to EC2")
		free := fixtures.Replicated("free", 2, fixtures.On(pool), fixtures.OnePerNode(), fixtures.ApartFrom(spread))
		s.Create(ctx, free)
		running := s.AwaitAllRunning(ctx, free)
		for i, instance := range ec2LabelledInstances(ctx, s, running) {
			Expect(instance.Template.Partition).To(BeZero(), "the partition that Karpenter asked for")
			labelled := reconcile.HasLabel(awsv1.LabelPlacementGroupPartition, strconv.Itoa(instance.Partition))
			s.ExpectOrder(s.First(ctx, running[i].Node, labelled), s.First(ctx, running[i].Node, reconcile.Untainted(karpv1.UnregisteredNoExecuteTaint)))
		}
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/partition-choice",
	Title:    "Where a NodePool allows several partitions of a placement group, each node is labelled with the one that its instance is in",
	Takes:    15 * time.Second,
	Releases: ">=1.11",
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "The instance is launched into the lowest of them, and the node is labelled with a random one", Race: true,
		Symptom: `to have the label \S+/placement-group-partition=1, but it has \S+=[2-7]`,
	}},
	Caveat:   ec2PlacementCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		pool := ec2PartitionedPool(ctx, s, 7, fixtures.Require(awsv1.LabelPlacementGroupPartition, "1", "2", "3", "4", "5", "6", "7"))
		app := fixtures.Replicated("app", 4, fixtures.On(pool), fixtures.OnePerNode())
		s.Create(ctx, app)
		ec2LabelledInstances(ctx, s, s.AwaitAllRunning(ctx, app))
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/partition-excluded",
	Title:    "A NodePool that rules out a partition of a placement group launches into another",
	Takes:    15 * time.Second,
	Releases: ">=1.11",
	Needs:    []e2e.Capability{e2e.SimulatedAWS},
	KnownIssues: []e2e.KnownIssue{{
		Summary: "NotIn is read as In, so Karpenter asks for the very partition that is ruled out",
		Symptom: "^expected the partition that Karpenter asked for|to meet its own requirement karpenter.k8s.aws/placement-group-partition NotIn",
	}},
	Caveat:   ec2PlacementCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		// The budget keeps a node in the wrong partition, which drifts, from being replaced over and over.
		pool := ec2PartitionedPool(ctx, s, 3, fixtures.Budget("0"), fixtures.Requirements(karpv1.NodeSelectorRequirementWithMinValues{
			Key: awsv1.LabelPlacementGroupPartition, Operator: corev1.NodeSelectorOpNotIn, Values: []string{"1"},
		}))
		instance := s.AWS().InstanceOf(ctx, createAndAwait(ctx, s, fixtures.Pod("pod", fixtures.On(pool))).Claim)
		Expect(instance.Template.Partition).NotTo(Equal(1), "the partition that Karpenter asked for")
		Expect(instance.Partition).To(BeElementOf(2, 3), "the instance's partition")
	},
})

// ec2PartitionedPool returns a Ready NodePool that launches into a new placement group of so many partitions.
func ec2PartitionedPool(ctx context.Context, s *e2e.Scenario, partitions int, options ...fixtures.PoolOption) *karpv1.NodePool {
	GinkgoHelper()
	group := aws.PlacementGroup{ID: "pg-apart", Name: "apart", Partitions: partitions}
	s.AWS().Steer(ctx, aws.AddPlacementGroup(group))
	class := fixtures.EC2NodeClass("partitioned", fixtures.PlacementGroup(group.Name))
	s.Create(ctx, class)
	pool := fixtures.NodePool("pool", append(options, fixtures.NodeClass(class.Name), fixtures.InstanceTypes(ec2Small))...)
	createPoolsUntilReady(ctx, s, pool)
	return pool
}

// ec2LabelledInstances returns the machines' instances, and asserts that each Node is labelled with its instance's partition.
func ec2LabelledInstances(ctx context.Context, s *e2e.Scenario, placements []e2e.Placement) (instances []aws.Instance) {
	GinkgoHelper()
	for _, placement := range placements {
		instance := s.AWS().InstanceOf(ctx, placement.Claim)
		s.Expect(ctx, placement.Node, reconcile.HasLabel(awsv1.LabelPlacementGroupPartition, strconv.Itoa(instance.Partition)))
		instances = append(instances, instance)
	}
	return instances
}
