// Package aws is the vocabulary shared by specs and the simulated AWS: what its account holds, how that is steered,
// and what it was asked. The simulator itself is below internal, and runs as a process of its own.
package aws

import (
	"strings"
	"time"
)

// The one account, cluster and queue that the simulator implements.
const (
	Region      = "us-east-1"
	AccountID   = "000000000000"
	ClusterName = "plumbline"
	Queue       = "plumbline"
	// Role is for a NodeClass to name. Every role exists.
	Role = "plumbline-node"
)

// The zones that offer EC2's own instance types.
const (
	ZoneA = "us-east-1a"
	ZoneB = "us-east-1b"
	ZoneC = "us-east-1c"
)

// The tags by which a NodeClass finds what a [NewAccount] has. The value of each is [ClusterName].
const (
	// DiscoveryTag is on a subnet in each of EC2's zones, and on the security group.
	DiscoveryTag = "karpenter.sh/discovery"
	// WorldTag is on a subnet in each of [WorldZones], and in [SpareZone].
	WorldTag = "plumbline.test/world"
)

// Zones lists the zones that offer EC2's own instance types.
func Zones() []string { return []string{ZoneA, ZoneB, ZoneC} }

// WorldZones lists the zones of the kwok provider. They offer its instance types, and no others, to the specs that name those.
func WorldZones() []string {
	return []string{"test-zone-a", "test-zone-b", "test-zone-c", "test-zone-d"}
}

// SpareZone launches nothing. It seems to offer the kwok provider's types, and those of a [Catalogue], only while a controller starts, until that has asked for prices.
const SpareZone = "test-zone-spare"

// Tags are a resource's tags.
type Tags = map[string]string

// Account is all of the simulated AWS that a spec may set. What the controller makes in it is not part of it.
type Account struct {
	Subnets        []Subnet        `json:"subnets"`
	SecurityGroups []SecurityGroup `json:"securityGroups"`
	// Images are the account's own. Amazon's EKS images exist in every version that SSM is asked for.
	Images []Image `json:"images,omitempty"`
	// LatestAL2023 and LatestBottlerocket are the versions that an alias at latest stands for.
	LatestAL2023       string `json:"latestAL2023"`
	LatestBottlerocket string `json:"latestBottlerocket"`
	// DeprecatedAL2023 are the versions whose images Amazon has deprecated.
	DeprecatedAL2023 []string         `json:"deprecatedAL2023,omitempty"`
	Reservations     []Reservation    `json:"reservations,omitempty"`
	PlacementGroups  []PlacementGroup `json:"placementGroups,omitempty"`
	Shortages        []Shortage       `json:"shortages,omitempty"`
	Impairments      []Impairment     `json:"impairments,omitempty"`
	// ZonalShift is the cluster's, if it has one.
	ZonalShift ZonalShift `json:"zonalShift,omitzero"`
	// Families, such as c7g, are offered in all their sizes besides the usual types.
	Families []string `json:"families,omitempty"`
	// Catalogue, if there is one, takes the place of the usual types and of Families.
	Catalogue *Catalogue `json:"catalogue,omitempty"`
	// BootTime is how long an instance that is launched meanwhile takes to join the cluster.
	BootTime time.Duration `json:"bootTime,omitempty"`
	// Denied are actions, such as CreateFleet, that the controller's role may not call.
	Denied []string `json:"denied,omitempty"`
	// NoNodes has the instances that are launched meanwhile never join the cluster.
	NoNodes bool `json:"noNodes,omitempty"`
	// NoDevicePlugin has the instances that are launched meanwhile join without their GPUs and other devices.
	NoDevicePlugin bool `json:"noDevicePlugin,omitempty"`
}

// Subnet never runs out of addresses.
type Subnet struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
	Tags Tags   `json:"tags,omitempty"`
}

// SecurityGroup has no rules.
type SecurityGroup struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Tags Tags   `json:"tags,omitempty"`
}

// Image is an AMI.
type Image struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Architecture is x86_64 or arm64.
	Architecture string    `json:"architecture"`
	Created      time.Time `json:"created"`
	// Deprecated is from when it is deprecated, if ever. It can still be launched.
	Deprecated time.Time `json:"deprecated,omitzero"`
	Tags       Tags      `json:"tags,omitempty"`
}

// Reservation is a capacity reservation for Count instances in all, of which the running ones take their share.
type Reservation struct {
	// ID is "cr-" and then lower-case letters and digits.
	ID           string `json:"id"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	Count        int    `json:"count"`
	// Open lets any launch of the type and zone take a place, unless it declines to. Otherwise a launch must name the reservation.
	Open bool `json:"open,omitempty"`
	// Block makes it a Capacity Block, which must have an end. Its instances are terminated 30 minutes before that.
	Block bool      `json:"block,omitempty"`
	Ends  time.Time `json:"ends,omitzero"`
	// Interruptible makes it capacity that its owner may take back. Its instances are terminated when it ends or is cancelled.
	Interruptible bool `json:"interruptible,omitempty"`
	Tags          Tags `json:"tags,omitempty"`
}

// PlacementGroup never fills up, and takes instances in any zone.
type PlacementGroup struct {
	// ID is "pg-" and then a name.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Partitions, at most 7, gives it the strategy partition. With none, its strategy is cluster.
	Partitions int `json:"partitions,omitempty"`
}

// Impairment is what DescribeInstanceStatus has to say against an instance. The instance and its Node stay as they are.
type Impairment struct {
	Instance string         `json:"instance"`
	Kind     ImpairmentKind `json:"kind"`
	// Since is when a status check began to fail.
	Since time.Time `json:"since,omitzero"`
}

// ImpairmentKind is a status check that fails, or a scheduled event.
type ImpairmentKind string

// The kinds of impairment.
const (
	InstanceCheckFailed ImpairmentKind = "instance-status"
	SystemCheckFailed   ImpairmentKind = "system-status"
	RetirementScheduled ImpairmentKind = "instance-retirement"
)

// ZonalShift moves the cluster away from a zone until it expires. EC2 goes on working there.
type ZonalShift struct {
	AwayFrom string    `json:"awayFrom"`
	Expires  time.Time `json:"expires"`
}

// Shortage has matching launches fail for insufficient capacity, unless they are into a reservation. An empty field matches everything.
type Shortage struct {
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	// CapacityType is spot or on-demand.
	CapacityType string `json:"capacityType,omitempty"`
}

// The resources of a [NewAccount].
const (
	SecurityGroupID   = "sg-0000000000000001"
	FirstAL2023       = "v20260101"
	FirstBottlerocket = "v1.50.0"
)

// SubnetID names the subnet that a [NewAccount] has in a zone.
func SubnetID(zone string) string { return "subnet-" + strings.ReplaceAll(zone, "-", "") }

// NewAccount returns the account with which every spec begins.
func NewAccount() Account {
	account := Account{
		SecurityGroups: []SecurityGroup{{ID: SecurityGroupID, Name: "nodes", Tags: Tags{DiscoveryTag: ClusterName}}},
		LatestAL2023:   FirstAL2023, LatestBottlerocket: FirstBottlerocket,
	}
	for _, zone := range Zones() {
		account.Subnets = append(account.Subnets, Subnet{ID: SubnetID(zone), Zone: zone, Tags: Tags{DiscoveryTag: ClusterName}})
	}
	for _, zone := range append(WorldZones(), SpareZone) {
		account.Subnets = append(account.Subnets, Subnet{ID: SubnetID(zone), Zone: zone, Tags: Tags{WorldTag: ClusterName}})
	}
	return account
}
