package api

import (
	"slices"
	"strconv"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	vpcID = "vpc-00000000000000001"
	// freeAddresses is what a /16 has, the largest subnet there is.
	freeAddresses = 65531
)

func zoneID(zone string) string {
	if i := slices.Index(aws.Zones(), zone); i >= 0 {
		return "use1-az" + strconv.Itoa(i+1)
	}
	return "test-az" + strconv.Itoa(slices.Index(aws.WorldZones(), zone)+1)
}

var subnets = listing[aws.Subnet]{
	key: func(s aws.Subnet) string { return s.ID }, named: "SubnetId", missing: "InvalidSubnetID.NotFound",
	tags: func(s aws.Subnet) aws.Tags { return s.Tags },
	filters: map[string]func(aws.Subnet) string{
		"subnet-id":         func(s aws.Subnet) string { return s.ID },
		"availability-zone": func(s aws.Subnet) string { return s.Zone },
		"vpc-id":            always[aws.Subnet](vpcID),
	},
}

func (w *world) describeSubnets(r *request) ([]byte, *fault) {
	found, next, refusal := subnets.describe(r, w.account.Subnets)
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		ID     string   `xml:"subnetId"`
		VPC    string   `xml:"vpcId"`
		State  string   `xml:"state"`
		Zone   string   `xml:"availabilityZone"`
		ZoneID string   `xml:"availabilityZoneId"`
		Free   int      `xml:"availableIpAddressCount"`
		Public bool     `xml:"mapPublicIpOnLaunch"`
		Tags   []xmlTag `xml:"tagSet>item"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"subnetSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(s aws.Subnet, _ int) item {
		return item{ID: s.ID, VPC: vpcID, State: "available", Zone: s.Zone, ZoneID: zoneID(s.Zone), Free: freeAddresses, Tags: xmlTags(s.Tags)}
	}), next})
}

var securityGroups = listing[aws.SecurityGroup]{
	key: func(g aws.SecurityGroup) string { return g.ID }, named: "GroupId", missing: "InvalidGroup.NotFound",
	tags: func(g aws.SecurityGroup) aws.Tags { return g.Tags },
	filters: map[string]func(aws.SecurityGroup) string{
		"group-id":   func(g aws.SecurityGroup) string { return g.ID },
		"group-name": func(g aws.SecurityGroup) string { return g.Name },
		"vpc-id":     always[aws.SecurityGroup](vpcID),
	},
}

func (w *world) describeSecurityGroups(r *request) ([]byte, *fault) {
	found, next, refusal := securityGroups.describe(r, w.account.SecurityGroups)
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		ID    string   `xml:"groupId"`
		Name  string   `xml:"groupName"`
		Owner string   `xml:"ownerId"`
		VPC   string   `xml:"vpcId"`
		Tags  []xmlTag `xml:"tagSet>item"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"securityGroupInfo>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(g aws.SecurityGroup, _ int) item {
		return item{g.ID, g.Name, aws.AccountID, vpcID, xmlTags(g.Tags)}
	}), next})
}
