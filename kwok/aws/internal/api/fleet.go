package api

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// What a fleet may ask for.
const (
	onDemand      = "on-demand"
	spot          = "spot"
	capacityBlock = "capacity-block"
	// reservedCapacity is for interruptible reservations.
	reservedCapacity = "reserved-capacity"

	maxFleet = 10000
)

// interruptible is EC2's word for such a reservation's type, its market and the lifecycle of its instances.
const interruptible = "interruptible-capacity-reservation"

// markets has the MarketType that a launch template needs for a capacity type.
var markets = map[string]string{capacityBlock: capacityBlock, reservedCapacity: interruptible}

func lifecycleOf(capacityType string) string { return cmp.Or(markets[capacityType], capacityType) }

var fleetParameters = []string{
	"Type", "ClientToken", "Context", "TagSpecification",
	"TargetCapacitySpecification.TotalTargetCapacity", "TargetCapacitySpecification.DefaultTargetCapacityType",
	"OnDemandOptions.AllocationStrategy", "SpotOptions.AllocationStrategy", "ReservedCapacityOptions.ReservationType",
	"LaunchTemplateConfigs.LaunchTemplateSpecification",
	"LaunchTemplateConfigs.Overrides.InstanceType", "LaunchTemplateConfigs.Overrides.SubnetId",
	"LaunchTemplateConfigs.Overrides.AvailabilityZone", "LaunchTemplateConfigs.Overrides.ImageId",
	"LaunchTemplateConfigs.Overrides.Priority",
}

// Every pool that has any capacity has as much as the next, so only the price or the priority is left to choose by.
var strategies = []string{"", "lowest-price", "price-capacity-optimized", "capacity-optimized", "prioritized", "capacity-optimized-prioritized"}

// override is one thing that a fleet may launch.
type override struct {
	offering
	template      template
	subnet, image string
	priority      float64
}

func readFleet(f form) (*aws.Fleet, *fault) {
	fleet := &aws.Fleet{Type: cmp.Or(f.get("Type"), "maintain"), CapacityType: f.get("TargetCapacitySpecification.DefaultTargetCapacityType")}
	fleet.Strategy = f.get(lo.Ternary(fleet.CapacityType == spot, "SpotOptions", "OnDemandOptions") + ".AllocationStrategy")
	reservationTypes := f.list("ReservedCapacityOptions.ReservationType")
	var refusal *fault
	fleet.Count, refusal = f.count("TargetCapacitySpecification.TotalTargetCapacity")
	switch {
	case refusal != nil:
	case fleet.Type != "instant":
		refusal = unsupported("a fleet of the Type %s", fleet.Type)
	case !slices.Contains([]string{onDemand, spot, capacityBlock, reservedCapacity}, fleet.CapacityType):
		refusal = unsupported("a fleet with the DefaultTargetCapacityType %q", fleet.CapacityType)
	case (fleet.CapacityType == reservedCapacity) != slices.Equal(reservationTypes, []string{interruptible}):
		refusal = unsupported("a fleet of %s with the ReservationTypes %v", fleet.CapacityType, reservationTypes)
	case !slices.Contains(strategies, fleet.Strategy):
		refusal = unsupported("a fleet with the AllocationStrategy %s", fleet.Strategy)
	case fleet.Count == 0:
		refusal = missingParameter("TotalTargetCapacity")
	case fleet.Count > maxFleet:
		refusal = refuse("InvalidTargetCapacitySpecification", "The target capacity must not exceed %d.", maxFleet)
	}
	return fleet, refusal
}

func (w *world) readOverrides(f form) (overrides []override, _ *fault) {
	for _, config := range f.each("LaunchTemplateConfigs") {
		specification := config.in("LaunchTemplateSpecification")
		t, refusal := w.template(specification)
		if refusal != nil {
			return nil, refusal
		}
		if version := specification.get("Version"); !slices.Contains([]string{"$Latest", "$Default", "1"}, version) {
			return nil, refuse("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %q for template %s.", version, t.id)
		}
		entries := config.each("Overrides")
		if len(entries) == 0 {
			return nil, unsupported("a fleet without Overrides")
		}
		for _, entry := range entries {
			o := override{
				offering: offering{entry.get("InstanceType"), entry.get("AvailabilityZone")},
				template: t, subnet: entry.get("SubnetId"), image: cmp.Or(entry.get("ImageId"), t.Image), priority: math.Inf(1),
			}
			if o.instanceType == "" || o.subnet == "" {
				return nil, unsupported("an override without an InstanceType and a SubnetId")
			}
			if text := entry.get("Priority"); text != "" {
				var err error
				if o.priority, err = strconv.ParseFloat(text, 64); err != nil {
					return nil, refuse("InvalidParameterValue", "Value (%s) for parameter Priority is invalid.", text)
				}
			}
			o.zone = cmp.Or(o.zone, w.subnetZone(o.subnet))
			overrides = append(overrides, o)
		}
	}
	if len(overrides) == 0 {
		return nil, missingParameter("LaunchTemplateConfigs")
	}
	return overrides, nil
}

// rank puts first the override that the fleet would rather have.
func (w *world) rank(fleet *aws.Fleet, overrides []override) {
	price := func(o override) float64 {
		t := w.offered[o.instanceType]
		return lo.Ternary(fleet.CapacityType == spot, t.SpotPriceIn(o.zone), t.OnDemandPrice)
	}
	prioritized := strings.HasSuffix(fleet.Strategy, "prioritized")
	slices.SortStableFunc(overrides, func(a, b override) int {
		if spare := a.zone == aws.SpareZone; spare != (b.zone == aws.SpareZone) {
			return lo.Ternary(spare, 1, -1)
		}
		return cmp.Or(
			lo.Ternary(prioritized, cmp.Compare(a.priority, b.priority), 0), cmp.Compare(price(a), price(b)),
			cmp.Compare(a.instanceType, b.instanceType), cmp.Compare(a.zone, b.zone))
	})
}

type xmlOverride struct {
	TemplateID   string `xml:"launchTemplateSpecification>launchTemplateId"`
	Version      string `xml:"launchTemplateSpecification>version"`
	InstanceType string `xml:"overrides>instanceType"`
	Subnet       string `xml:"overrides>subnetId"`
	Zone         string `xml:"overrides>availabilityZone"`
	Image        string `xml:"overrides>imageId"`
}

// xmlAttempt is an override with the instances that it gave, or with the reason why it gave no more.
type xmlAttempt struct {
	Override     xmlOverride `xml:"launchTemplateAndOverrides"`
	Lifecycle    string      `xml:"lifecycle"`
	InstanceType string      `xml:"instanceType,omitempty"`
	IDs          []string    `xml:"instanceIds>item"`
	Code         string      `xml:"errorCode,omitempty"`
	Message      string      `xml:"errorMessage,omitempty"`
}

type xmlFleet struct {
	ID       string       `xml:"fleetId"`
	Launched []xmlAttempt `xml:"fleetInstanceSet>item"`
	Errors   []xmlAttempt `xml:"errorSet>item"`
}

func (w *world) createFleet(r *request) ([]byte, *fault) {
	fleet, refusal := readFleet(r.form)
	r.call.Fleet = fleet
	if refusal != nil {
		return nil, refusal
	}
	overrides, refusal := w.readOverrides(r.form)
	if refusal != nil {
		return nil, refusal
	}
	for _, o := range overrides {
		fleet.Overrides = append(fleet.Overrides, aws.Override{InstanceType: o.instanceType, Zone: o.zone})
	}
	w.rank(fleet, overrides)

	reply, admitted := w.fill(fleet, overrides, r.form.tagsFor("instance"))
	fleet.Errors = lo.Uniq(lo.Map(reply.Errors, func(a xmlAttempt, _ int) string { return a.Code }))
	if err := w.start(r.ctx, admitted); err != nil {
		return nil, lo.Ternary(w.over(), wasReset(), unsupported("this launch: %v", err))
	}
	r.call.Resources = lo.Map(admitted, func(i *instance, _ int) string { return i.ID })
	return ec2Reply(r, reply)
}

// fill takes from each override in turn until the fleet is full. So a fleet that falls short has an error for every override.
func (w *world) fill(fleet *aws.Fleet, overrides []override, tags aws.Tags) (reply xmlFleet, admitted []*instance) {
	reply.ID = "fleet-" + uuid.NewString()
	for _, o := range overrides {
		gave := xmlAttempt{Override: xmlOverride{o.template.id, "1", o.instanceType, o.subnet, o.zone, o.image}, Lifecycle: lifecycleOf(fleet.CapacityType)}
		for len(admitted) < fleet.Count {
			i, failure := w.place(o, fleet.CapacityType, tags)
			if failure != nil {
				reply.Errors = append(reply.Errors, xmlAttempt{Override: gave.Override, Lifecycle: gave.Lifecycle, Code: failure.code, Message: failure.message})
				break
			}
			admitted = append(admitted, i)
			gave.InstanceType, gave.IDs = i.Type, append(gave.IDs, i.ID)
		}
		if len(gave.IDs) > 0 {
			reply.Launched = append(reply.Launched, gave)
		}
	}
	return reply, admitted
}
