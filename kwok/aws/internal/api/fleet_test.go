package api_test

import (
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

type (
	templateData = ec2types.RequestLaunchTemplateData
	offering     = ec2types.FleetLaunchTemplateOverridesRequest
)

func tagged(resource ec2types.ResourceType, key, value string) ec2types.TagSpecification {
	return ec2types.TagSpecification{ResourceType: resource, Tags: []ec2types.Tag{{Key: &key, Value: &value}}}
}

func (g *rig) template(name string, change func(*templateData)) (id string) {
	data := &templateData{
		ImageId: new(lo.Must(g.parameter(al2023("x86_64", "standard", "recommended")))), UserData: new(base64.StdEncoding.EncodeToString([]byte("boot"))),
		NetworkInterfaces:   []ec2types.LaunchTemplateInstanceNetworkInterfaceSpecificationRequest{{DeviceIndex: new(int32(0)), Groups: []string{aws.SecurityGroupID}}},
		BlockDeviceMappings: []ec2types.LaunchTemplateBlockDeviceMappingRequest{{DeviceName: new("/dev/xvda"), Ebs: &ec2types.LaunchTemplateEbsBlockDeviceRequest{VolumeSize: new(int32(20))}}},
	}
	if change != nil {
		change(data)
	}
	return *lo.Must(g.ec2.CreateLaunchTemplate(g.ctx, &ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, LaunchTemplateData: data, TagSpecifications: []ec2types.TagSpecification{tagged("launch-template", "for", name)},
	})).LaunchTemplate.LaunchTemplateId
}

func into(reservation string) func(*templateData) {
	return func(d *templateData) {
		d.CapacityReservationSpecification = &ec2types.LaunchTemplateCapacityReservationSpecificationRequest{
			CapacityReservationPreference: "capacity-reservations-only", CapacityReservationTarget: &ec2types.CapacityReservationTarget{CapacityReservationId: &reservation},
		}
	}
}

func override(instanceType ec2types.InstanceType, zone string) offering {
	return offering{InstanceType: instanceType, SubnetId: new(aws.SubnetID(zone)), AvailabilityZone: &zone}
}

func fleetOf(count int32, capacityType ec2types.DefaultTargetCapacityType, template string, overrides ...offering) *ec2.CreateFleetInput {
	return &ec2.CreateFleetInput{
		Type:                        "instant",
		TargetCapacitySpecification: &ec2types.TargetCapacitySpecificationRequest{TotalTargetCapacity: &count, DefaultTargetCapacityType: capacityType},
		TagSpecifications:           []ec2types.TagSpecification{tagged("volume", "a", "volume"), tagged("instance", "an", "instance")},
		LaunchTemplateConfigs: []ec2types.FleetLaunchTemplateConfigRequest{{
			LaunchTemplateSpecification: &ec2types.FleetLaunchTemplateSpecificationRequest{LaunchTemplateName: &template, Version: new("$Latest")}, Overrides: overrides,
		}},
	}
}

// launch returns the instances of a fleet, and the code of each override that failed.
func (g *rig) launch(in *ec2.CreateFleetInput) (ids, failures []string) {
	out := lo.Must(g.ec2.CreateFleet(g.ctx, in))
	for _, launched := range out.Instances {
		ids = append(ids, launched.InstanceIds...)
	}
	for _, failure := range out.Errors {
		g.Expect(failure.LaunchTemplateAndOverrides.Overrides.AvailabilityZone).NotTo(BeNil())
		failures = append(failures, *failure.ErrorCode)
	}
	return ids, failures
}

func (g *rig) describe(id string) ec2types.Instance {
	return lo.Must(g.ec2.DescribeInstances(g.ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})).Reservations[0].Instances[0]
}

func (g *rig) reservation(id string) ec2types.CapacityReservation {
	return lo.Must(g.ec2.DescribeCapacityReservations(g.ctx, &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: []string{id}})).CapacityReservations[0]
}

func (g *rig) available(id string) int { return int(*g.reservation(id).AvailableInstanceCount) }

func TestLaunchTemplates(t *testing.T) {
	g := newRig(t)
	const notFound = "InvalidLaunchTemplateName.NotFoundException"
	g.Expect(code(g.ec2.DescribeLaunchTemplates(g.ctx, &ec2.DescribeLaunchTemplatesInput{LaunchTemplateNames: []string{"a"}}))).To(Equal(notFound))
	g.Expect(code(g.ec2.CreateFleet(g.ctx, fleetOf(1, "spot", "a", override("m5.large", aws.ZoneA))))).To(Equal(notFound))
	g.template("b", nil)
	id := g.template("a", nil)
	g.Expect(g.lastCall().Template).To(And(HaveField("UserData", "boot"), HaveField("VolumesGiB", map[string]int{"/dev/xvda": 20})))
	g.Expect(g.ec2.DescribeLaunchTemplates(g.ctx, &ec2.DescribeLaunchTemplatesInput{Filters: []ec2types.Filter{filter("tag:for", "a")}})).
		To(HaveField("LaunchTemplates", ConsistOf(HaveField("LaunchTemplateId", &id))))

	create := func(name string, userData []byte) string {
		return code(g.ec2.CreateLaunchTemplate(g.ctx, &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: &name, LaunchTemplateData: &templateData{UserData: new(base64.StdEncoding.EncodeToString(userData))},
		}))
	}
	g.Expect(create("a", nil)).To(Equal("InvalidLaunchTemplateName.AlreadyExistsException"))
	g.Expect(create("c", make([]byte, 16385))).To(Equal("InvalidUserData.Malformed"))

	lo.Must(g.ec2.DeleteLaunchTemplate(g.ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateName: new("b")}))
	lo.Must(g.ec2.DeleteLaunchTemplate(g.ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &id}))
	g.Expect(code(g.ec2.DeleteLaunchTemplate(g.ctx, &ec2.DeleteLaunchTemplateInput{LaunchTemplateId: &id}))).To(Equal("InvalidLaunchTemplateId.NotFound"))
}

func TestAnInstanceFromLaunchToTermination(t *testing.T) {
	g := newRig(t)
	ends := make(chan error, 2)
	g.machines.onEnd = func() error { return <-ends }
	g.steer(aws.WithholdDevicePlugin())
	g.template("t", nil)
	in := fleetOf(1, "spot", "t", override("m5.xlarge", aws.ZoneA), override("m5.large", aws.ZoneC), override("m5.large", aws.ZoneB))
	in.ClientToken = new("token")
	ids, _ := g.launch(in)
	g.Expect(g.lastCall()).To(And(HaveField("Resources", ids), HaveField("Fleet.Overrides", HaveLen(3))))
	again, _ := g.launch(in)
	g.Expect(again).To(Equal(ids))
	g.Expect(g.machines.boots).To(ConsistOf(And(HaveField("NoDevicePlugin", true), HaveField("Instance.Template.UserData", "boot"))))

	lo.Must(g.ec2.CreateTags(g.ctx, &ec2.CreateTagsInput{Resources: ids, Tags: tagged("", "Name", "node").Tags}))
	g.Expect(g.lastCall().Resources).To(Equal(ids))
	g.Expect(g.instances()).To(ConsistOf(And(HaveField("Type", "m5.large"), HaveField("Zone", aws.ZoneB), HaveField("Tags", aws.Tags{"an": "instance", "Name": "node"}))))
	g.Expect(g.describe(ids[0])).To(And(
		HaveField("SpotInstanceRequestId", Not(BeNil())), HaveField("Placement.AvailabilityZoneId", new("use1-az2")),
		HaveField("SecurityGroups", HaveLen(1)), HaveField("Tags", HaveLen(2)), HaveField("LaunchTime", HaveValue(BeTemporally("~", time.Now(), time.Minute)))))
	g.Expect(g.ec2.DescribeInstanceStatus(g.ctx, nil)).To(HaveField("InstanceStatuses", HaveLen(1)))
	for _, f := range []ec2types.Filter{filter("event.code", "*"), filter("system-status.status", "impaired"), filter("instance-status.status", "impaired")} {
		g.Expect(g.ec2.DescribeInstanceStatus(g.ctx, &ec2.DescribeInstanceStatusInput{Filters: []ec2types.Filter{f}})).To(HaveField("InstanceStatuses", BeEmpty()))
	}

	g.Expect(code(g.ec2.TerminateInstances(g.ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{ids[0], "i-1"}}))).To(Equal("InvalidInstanceID.NotFound"))
	g.Expect(g.instances()).To(ConsistOf(HaveField("State", aws.Running)))
	g.Expect(g.ec2.TerminateInstances(g.ctx, &ec2.TerminateInstancesInput{InstanceIds: ids})).
		To(HaveField("TerminatingInstances", ConsistOf(HaveField("CurrentState.Name", ec2types.InstanceStateNameShuttingDown))))
	ends <- errors.New("the API server is away")
	g.Eventually(g.machines.seen).Should(ContainElement("end"))
	g.Expect(g.instances()).To(ConsistOf(HaveField("State", aws.ShuttingDown)))
	ends <- nil
	g.Eventually(func() (*ec2.DescribeInstancesOutput, error) {
		return g.ec2.DescribeInstances(g.ctx, &ec2.DescribeInstancesInput{InstanceIds: ids, Filters: []ec2types.Filter{filter("instance-state-name", "running", "shutting-down")}})
	}).Should(HaveField("Reservations", BeEmpty()))
}

func TestShortagesAndPriorities(t *testing.T) {
	g := newRig(t)
	g.template("t", nil)
	g.steer(aws.RunOutOf(aws.Shortage{CapacityType: "spot"}), aws.RunOutOf(aws.Shortage{InstanceType: "m5.large", Zone: aws.ZoneA}))
	both := []offering{override("m5.large", aws.ZoneA), override("m5.xlarge", aws.ZoneA)}
	ids, failures := g.launch(fleetOf(1, "spot", "t", both...))
	g.Expect(ids).To(BeEmpty())
	g.Expect(failures).To(HaveLen(2))
	g.Expect(g.lastCall().Fleet.Errors).To(Equal([]string{"InsufficientInstanceCapacity"}))
	ids, failures = g.launch(fleetOf(2, "on-demand", "t", both...))
	g.Expect(failures).To(HaveLen(1))
	g.Expect(g.describe(ids[1])).To(And(HaveField("InstanceType", BeEquivalentTo("m5.xlarge")), HaveField("SpotInstanceRequestId", BeNil())))

	g.steer(aws.Restock())
	both[0].Priority, both[1].Priority = new(2.0), new(0.5)
	for strategy, picked := range map[ec2types.FleetOnDemandAllocationStrategy]string{"prioritized": "m5.xlarge", "lowest-price": "m5.large"} {
		in := fleetOf(1, "on-demand", "t", both...)
		in.OnDemandOptions = &ec2types.OnDemandOptionsRequest{AllocationStrategy: strategy}
		ids, _ = g.launch(in)
		g.Expect(g.describe(ids[0]).InstanceType).To(BeEquivalentTo(picked))
	}

	noImage := override("m5.large", aws.ZoneA)
	noImage.ImageId = new("ami-absent")
	_, failures = g.launch(fleetOf(1, "on-demand", "t", noImage, override("m5.large", "mars"), override("m5.large", "test-zone-a"), override("c6g.large", aws.ZoneA)))
	g.Expect(failures).To(ConsistOf("InvalidAMIID.NotFound", "InvalidSubnetID.NotFound", "Unsupported", "InvalidParameterValue"))
}

func TestAReservationCountsDown(t *testing.T) {
	g := newRig(t)
	g.steer(aws.Reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Count: 2}), aws.RunOutOf(aws.Shortage{}))
	g.template("t", into("cr-a"))
	ids, failures := g.launch(fleetOf(3, "on-demand", "t", override("m5.large", aws.ZoneA)))
	g.Expect(ids).To(HaveLen(2))
	g.Expect(failures).To(ConsistOf("ReservationCapacityExceeded"))
	g.Expect(g.available("cr-a")).To(BeZero())
	g.Expect(g.describe(ids[0])).To(And(HaveField("CapacityReservationId", new("cr-a")),
		HaveField("CapacityReservationSpecification.CapacityReservationPreference", BeEquivalentTo("capacity-reservations-only"))))

	g.Expect(g.control.Terminate(g.ctx, ids[0])).To(Succeed())
	g.Expect(g.available("cr-a")).To(Equal(1))
	g.steer(aws.CancelReservation("cr-a"))
	g.Expect(g.instances()).To(HaveExactElements(HaveField("State", aws.Terminated), And(HaveField("State", aws.Running), HaveField("Reservation", ""))))
	g.Expect(code(g.ec2.DescribeCapacityReservations(g.ctx, &ec2.DescribeCapacityReservationsInput{CapacityReservationIds: []string{"cr-a"}}))).
		To(Equal("InvalidCapacityReservationId.NotFound"))
}

func TestAnOpenReservationTakesThoseThatDoNotDecline(t *testing.T) {
	g := newRig(t)
	open := aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Count: 1, Open: true}
	g.steer(aws.Reserve(open))
	g.template("silent", nil)
	g.template("declining", func(d *templateData) {
		d.CapacityReservationSpecification = &ec2types.LaunchTemplateCapacityReservationSpecificationRequest{CapacityReservationPreference: "none"}
	})
	g.launch(fleetOf(1, "on-demand", "declining", override("m5.large", aws.ZoneA)))
	g.launch(fleetOf(1, "spot", "silent", override("m5.large", aws.ZoneA)))
	g.launch(fleetOf(2, "on-demand", "silent", override("m5.large", aws.ZoneA)))
	g.Expect(lo.Map(g.instances(), func(i aws.Instance, _ int) string { return i.Reservation })).To(Equal([]string{"", "", "cr-a", ""}))

	active := &ec2.DescribeCapacityReservationsInput{Filters: []ec2types.Filter{filter("state", "active"), filter("instance-match-criteria", "open"), filter("owner-id", aws.AccountID)}}
	g.Expect(g.ec2.DescribeCapacityReservations(g.ctx, active)).To(HaveField("CapacityReservations", HaveLen(1)))
	open.Ends = time.Now()
	g.steer(aws.Reserve(open))
	g.Expect(g.ec2.DescribeCapacityReservations(g.ctx, active)).To(HaveField("CapacityReservations", BeEmpty()))
	g.Expect(g.instances()).To(HaveEach(And(HaveField("State", aws.Running), HaveField("Reservation", ""))))
}

func TestACapacityBlockLosesItsInstancesBeforeItEnds(t *testing.T) {
	g := newRig(t)
	block := aws.Reservation{ID: "cr-b", InstanceType: "m5.large", Zone: aws.ZoneA, Count: 2, Block: true, Ends: time.Now().Add(time.Hour)}
	g.steer(aws.Reserve(block))
	g.template("ordinary", into("cr-b"))
	g.template("block", func(d *templateData) {
		into("cr-b")(d)
		d.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: "capacity-block"}
	})
	_, failures := g.launch(fleetOf(1, "on-demand", "ordinary", override("m5.large", aws.ZoneA)))
	g.Expect(failures).To(ConsistOf("InvalidParameterCombination"))
	ids, _ := g.launch(fleetOf(1, "capacity-block", "block", override("m5.large", aws.ZoneA)))
	g.Expect(g.describe(ids[0]).InstanceLifecycle).To(BeEquivalentTo("capacity-block"))
	g.Expect(g.reservation("cr-b")).To(And(HaveField("ReservationType", BeEquivalentTo("capacity-block")), HaveField("EndDate", HaveValue(BeTemporally("~", block.Ends)))))

	block.Ends = time.Now().Add(30*time.Minute + 50*time.Millisecond)
	g.steer(aws.Reserve(block))
	g.Eventually(g.instances).Should(ConsistOf(HaveField("State", aws.Terminated)))
	g.Expect(g.reservation("cr-b")).To(HaveField("State", BeEquivalentTo("active")))
	_, failures = g.launch(fleetOf(1, "capacity-block", "block", override("m5.large", aws.ZoneA)))
	g.Expect(failures).To(ConsistOf("ReservationCapacityExceeded"))
}

func TestALaunchThatCannotBePlayedIsUndone(t *testing.T) {
	g := newRig(t)
	g.machines.onStart = func(context.Context) error {
		return lo.Ternary(slices.Contains(g.machines.seen(), "start"), errors.New("strange user data"), nil)
	}
	g.steer(aws.Reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Count: 3}))
	g.template("t", into("cr-a"))
	g.Expect(code(g.ec2.CreateFleet(g.ctx, fleetOf(3, "on-demand", "t", override("m5.large", aws.ZoneA))))).To(Equal("UnsupportedOperation"))
	g.Expect(g.lastCall()).To(And(HaveField("Unsupported", ContainSubstring("strange user data")), HaveField("Resources", BeEmpty())))
	g.Expect(g.instances()).To(BeEmpty())
	g.Expect(g.available("cr-a")).To(Equal(3))
	g.Eventually(g.machines.seen).Should(Equal([]string{"start", "start", "end", "end"}))
}

func TestALaunchOutlivesItsCaller(t *testing.T) {
	g := newRig(t)
	g.template("t", nil)
	caller, kill := context.WithCancel(g.ctx)
	g.machines.onStart = func(ctx context.Context) error {
		kill()
		time.Sleep(200 * time.Millisecond)
		return ctx.Err()
	}
	_, err := g.ec2.CreateFleet(caller, fleetOf(1, "on-demand", "t", override("m5.large", aws.ZoneA)))
	g.Expect(err).To(MatchError(context.Canceled))
	g.Eventually(g.lastCall).Should(And(HaveField("Action", "CreateFleet"), HaveField("Error", ""), HaveField("Resources", HaveLen(1))))
}

func TestAStrayIsBackdated(t *testing.T) {
	g := newRig(t)
	stray := lo.Must(g.control.Plant(g.ctx, aws.Stray{Type: "m5.large", Zone: aws.ZoneC, Age: time.Hour, Tags: aws.Tags{"k": "v"}}))
	g.Expect(g.calls()).To(BeEmpty())
	g.Expect(g.describe(stray.ID)).To(And(HaveField("Tags", HaveLen(1)), HaveField("LaunchTime", HaveValue(BeTemporally("~", time.Now().Add(-time.Hour), time.Minute)))))
}

func TestAnInterruptibleReservationTakesItsOwnMarketAndEndsItsInstances(t *testing.T) {
	g := newRig(t)
	g.steer(aws.Reserve(aws.Reservation{ID: "cr-lent", InstanceType: "m5.large", Zone: aws.ZoneA, Count: 2, Interruptible: true}))
	g.Expect(g.reservation("cr-lent").Interruptible).To(HaveValue(BeTrue()))
	g.template("plain", into("cr-lent"))
	g.Expect(lo.T2(g.launch(fleetOf(1, "on-demand", "plain", override("m5.large", aws.ZoneA)))).B).To(ConsistOf("InvalidParameterCombination"))

	g.template("lent", func(d *templateData) {
		into("cr-lent")(d)
		d.InstanceMarketOptions = &ec2types.LaunchTemplateInstanceMarketOptionsRequest{MarketType: ec2types.MarketTypeInterruptibleCapacityReservation}
	})
	fleet := fleetOf(1, "reserved-capacity", "lent", override("m5.large", aws.ZoneA))
	fleet.ReservedCapacityOptions = &ec2types.ReservedCapacityOptionsRequest{
		ReservationTypes: []ec2types.FleetReservationType{ec2types.FleetReservationTypeInterruptibleCapacityReservation},
	}
	ids, _ := g.launch(fleet)
	g.Expect(g.describe(ids[0]).InstanceLifecycle).To(Equal(ec2types.InstanceLifecycleTypeInterruptibleCapacityReservation))
	g.steer(aws.CancelReservation("cr-lent"))
	g.Eventually(g.instances).Should(ConsistOf(HaveField("State", aws.Terminated)))
}

func TestOnlyATypeWithEFATakesSuchAnInterface(t *testing.T) {
	g := newRig(t)
	g.template("t", func(d *templateData) { d.NetworkInterfaces[0].InterfaceType = new("efa") })
	_, failures := g.launch(fleetOf(1, "on-demand", "t", override("m5.large", aws.ZoneA), override("g4dn.8xlarge", aws.ZoneA)))
	g.Expect(failures).To(ConsistOf("InvalidParameterValue"))
	g.Expect(g.instances()).To(ConsistOf(And(HaveField("Type", "g4dn.8xlarge"), HaveField("Template.EFAs", 1))))
}
