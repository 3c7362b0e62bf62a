package api

import (
	"slices"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	unknownPlacementGroup = "InvalidPlacementGroup.Unknown"
	maxPartitions         = 7
)

func strategyOf(g aws.PlacementGroup) ec2types.PlacementGroupStrategy {
	return lo.Ternary(g.Partitions > 0, ec2types.PlacementGroupStrategyPartition, ec2types.PlacementGroupStrategyCluster)
}

var placementGroups = listing[aws.PlacementGroup]{
	key: func(g aws.PlacementGroup) string { return g.ID }, named: "GroupId", missing: unknownPlacementGroup,
	filters: map[string]func(aws.PlacementGroup) string{"state": always[aws.PlacementGroup]("available")},
}

func (w *world) describePlacementGroups(r *request) ([]byte, *fault) {
	selection := placementGroups
	if len(r.form.list("GroupName")) > 0 {
		selection.key, selection.named = func(g aws.PlacementGroup) string { return g.Name }, "GroupName"
	}
	found, _, refusal := selection.describe(r, w.account.PlacementGroups)
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		ID         string `xml:"groupId"`
		Name       string `xml:"groupName"`
		State      string `xml:"state"`
		Strategy   string `xml:"strategy"`
		Partitions int    `xml:"partitionCount,omitempty"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"placementGroupSet>item"`
	}{lo.Map(found, func(g aws.PlacementGroup, _ int) item {
		return item{g.ID, g.Name, "available", string(strategyOf(g)), g.Partitions}
	})})
}

// partitionFor returns the partition that a launch gets, if any, or why its placement group does not take it.
func (w *world) partitionFor(o override) (int, *fault) {
	t := o.template
	if t.PlacementGroup == "" {
		return 0, nil
	}
	group, found := lo.Find(w.account.PlacementGroups, func(g aws.PlacementGroup) bool { return g.ID == t.PlacementGroup })
	switch {
	case !found:
		return 0, refuse(unknownPlacementGroup, "The placement group '%s' is unknown.", t.PlacementGroup)
	case !slices.Contains(lo.FromPtr(w.offered[o.instanceType].Info.PlacementGroupInfo).SupportedStrategies, strategyOf(group)):
		return 0, refuse("InvalidParameterCombination", "The instance type %s does not support %s placement groups.", o.instanceType, strategyOf(group))
	case t.Partition > group.Partitions:
		return 0, refuse("InvalidParameterValue", "The placement group '%s' has no partition %d.", group.ID, t.Partition)
	case t.Partition > 0 || group.Partitions == 0:
		return t.Partition, nil
	}
	// Left to itself, EC2 fills the partitions evenly.
	members := make([]int, group.Partitions)
	for _, i := range w.instances {
		if i.State == aws.Running && i.Template.PlacementGroup == group.ID && i.Partition > 0 && i.Partition <= group.Partitions {
			members[i.Partition-1]++
		}
	}
	return slices.Index(members, slices.Min(members)) + 1, nil
}
