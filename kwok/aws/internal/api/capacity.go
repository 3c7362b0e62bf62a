package api

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

func (w *world) subnetZone(id string) string {
	subnet, _ := lo.Find(w.account.Subnets, func(s aws.Subnet) bool { return s.ID == id })
	return subnet.Zone
}

// place admits one instance of an override, or says why EC2 would not.
func (w *world) place(o override, capacityType string, tags aws.Tags) (*instance, *fault) {
	ami, imageExists := w.image(o.image)
	absentGroups := lo.Without(o.template.SecurityGroups, lo.Map(w.account.SecurityGroups, func(g aws.SecurityGroup, _ int) string { return g.ID })...)
	switch zone := w.subnetZone(o.subnet); {
	case zone == "":
		return nil, refuse(subnets.missing, "The subnet ID '%s' does not exist", o.subnet)
	case zone != o.zone:
		return nil, refuse("InvalidParameterValue", "Subnet '%s' is in the availability zone %s, not in %s", o.subnet, zone, o.zone)
	case !imageExists:
		return nil, refuse(images.missing, "The image id '[%s]' does not exist", o.image)
	case len(absentGroups) > 0:
		return nil, refuse(securityGroups.missing, "The security group '%s' does not exist", absentGroups[0])
	case o.zone == aws.SpareZone:
		return nil, unsupported("a launch in %s", o.zone)
	case !w.offers(o.instanceType, o.zone):
		return nil, refuse("Unsupported", "Your requested instance type (%s) is not supported in your requested Availability Zone (%s).", o.instanceType, o.zone)
	case ami.Architecture != w.offered[o.instanceType].Architecture:
		return nil, refuse("InvalidParameterValue", "The architecture of the instance type %s does not match the architecture '%s' of the specified AMI.", o.instanceType, ami.Architecture)
	case markets[capacityType] != o.template.market:
		return nil, refuse("InvalidParameterCombination", "The market type of the launch template does not match the capacity type %s.", capacityType)
	case o.template.EFAs > w.maxEFAs(o.instanceType):
		return nil, refuse("InvalidParameterValue", "The instance type %s does not support %d EFA interfaces.", o.instanceType, o.template.EFAs)
	}
	partition, failure := w.partitionFor(o)
	if failure != nil {
		return nil, failure
	}
	reservation, failure := w.reserve(o, capacityType)
	if failure != nil {
		return nil, failure
	}
	if reservation == "" && w.short(o.offering, capacityType) {
		return nil, refuse("InsufficientInstanceCapacity", "We currently do not have sufficient %s capacity in the Availability Zone you requested (%s).", o.instanceType, o.zone)
	}
	return w.admit(instance{tenancy: o.template.tenancy, Instance: aws.Instance{
		Type: o.instanceType, Zone: o.zone, Subnet: o.subnet, CapacityType: capacityType, Reservation: reservation,
		Image: ami, SecurityGroups: o.template.SecurityGroups, Tags: lo.Assign(o.template.instanceTags, tags),
		Launched: time.Now().UTC(), Template: o.template.LaunchTemplate, Role: w.roleOf(o.template.InstanceProfile), Partition: partition,
	}}), nil
}

func (w *world) maxEFAs(instanceType string) int {
	return int(lo.FromPtr(lo.FromPtr(w.offered[instanceType].Info.NetworkInfo.EfaInfo).MaximumEfaInterfaces))
}

// reserve returns the reservation in which a launch takes a place, if any.
func (w *world) reserve(o override, capacityType string) (string, *fault) {
	t := o.template
	if t.Reservation == "" && t.market == "" {
		open, found := lo.Find(w.account.Reservations, func(r aws.Reservation) bool {
			return r.Open && r.InstanceType == o.instanceType && r.Zone == o.zone && w.available(r) > 0
		})
		switch {
		case found && capacityType == onDemand && t.ReservationPreference != preferNone && cmp.Or(t.tenancy, "default") == "default":
			return open.ID, nil
		case t.ReservationPreference == preferOnly:
			return "", refuse("ReservationCapacityExceeded", "There is no open reservation with available capacity for this request.")
		}
		return "", nil
	}
	r, found := w.reservation(t.Reservation)
	switch {
	case t.Reservation == "" || capacityType == spot || (found && marketOf(r) != t.market):
		return "", refuse("InvalidParameterCombination", "The capacity type %s does not match the reservation '%s'.", capacityType, t.Reservation)
	case found && (r.InstanceType != o.instanceType || r.Zone != o.zone):
		return "", refuse("InvalidParameterValue", "The attributes of the reservation %s do not match the requested instance.", r.ID)
	case w.available(r) == 0:
		return "", refuse("ReservationCapacityExceeded", "The requested reservation %s does not have sufficient compatible and available capacity for this request.", t.Reservation)
	}
	return r.ID, nil
}

func (w *world) short(o offering, capacityType string) bool {
	covers := func(field, value string) bool { return field == "" || field == value }
	return slices.ContainsFunc(w.account.Shortages, func(s aws.Shortage) bool {
		return covers(s.InstanceType, o.instanceType) && covers(s.Zone, o.zone) && covers(s.CapacityType, capacityType)
	})
}
