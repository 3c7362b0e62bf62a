package api_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

func TestPlacementGroups(t *testing.T) {
	g := newRig(t)
	g.steer(aws.AddPlacementGroup(aws.PlacementGroup{ID: "pg-a", Name: "close"}), aws.AddPlacementGroup(aws.PlacementGroup{ID: "pg-b", Name: "apart", Partitions: 3}))
	g.Expect(g.ec2.DescribePlacementGroups(g.ctx, &ec2.DescribePlacementGroupsInput{GroupNames: []string{"apart"}})).
		To(HaveField("PlacementGroups", ConsistOf(And(HaveField("GroupId", new("pg-b")), HaveField("PartitionCount", new(int32(3)))))))
	g.Expect(g.ec2.DescribePlacementGroups(g.ctx, &ec2.DescribePlacementGroupsInput{GroupIds: []string{"pg-a"}})).
		To(HaveField("PlacementGroups", ConsistOf(HaveField("Strategy", ec2types.PlacementStrategyCluster))))
	g.Expect(code(g.ec2.DescribePlacementGroups(g.ctx, &ec2.DescribePlacementGroupsInput{GroupNames: []string{"absent"}}))).To(Equal("InvalidPlacementGroup.Unknown"))

	launch := func(name string, count int32, instanceType ec2types.InstanceType, group string, partition int32) (partitions []int32, failures []string) {
		g.template(name, func(d *templateData) {
			d.Placement = &ec2types.LaunchTemplatePlacementRequest{GroupId: &group, PartitionNumber: lo.EmptyableToPtr(partition)}
		})
		ids, failures := g.launch(fleetOf(count, "on-demand", name, override(instanceType, aws.ZoneA)))
		return lo.Map(ids, func(id string, _ int) int32 { return lo.FromPtr(g.describe(id).Placement.PartitionNumber) }), failures
	}
	g.Expect(launch("named", 1, "m5.large", "pg-b", 2)).To(Equal([]int32{2}))
	g.Expect(launch("even", 3, "m5.large", "pg-b", 0)).To(Equal([]int32{1, 3, 1}))
	g.Expect(launch("cluster", 1, "m5.large", "pg-a", 0)).To(Equal([]int32{0}))
	g.Expect(lo.T2(launch("beyond", 1, "m5.large", "pg-b", 4)).B).To(ConsistOf("InvalidParameterValue"))
	g.Expect(lo.T2(launch("burstable", 1, "t3.large", "pg-a", 0)).B).To(ConsistOf("InvalidParameterCombination"))
	g.Expect(lo.T2(launch("absent", 1, "m5.large", "pg-c", 0)).B).To(ConsistOf("InvalidPlacementGroup.Unknown"))
}
