package api

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const instanceNotFound = "InvalidInstanceID.NotFound"

func instanceID(i *instance) string { return i.ID }

var instances = listing[*instance]{
	key: instanceID, named: "InstanceId", missing: instanceNotFound,
	tags: func(i *instance) aws.Tags { return i.Tags },
	filters: map[string]func(*instance) string{
		"instance-id":         instanceID,
		"instance-state-name": func(i *instance) string { return i.State },
		"instance-type":       func(i *instance) string { return i.Type },
		"availability-zone":   func(i *instance) string { return i.Zone },
	},
}

type xmlState struct {
	Code int    `xml:"code"`
	Name string `xml:"name"`
}

func stateOf(i *instance) xmlState {
	return xmlState{map[string]int{aws.Running: 16, aws.ShuttingDown: 32, aws.Terminated: 48}[i.State], i.State}
}

type xmlGroup struct {
	ID string `xml:"groupId"`
}

type xmlInstance struct {
	ID           string     `xml:"instanceId"`
	Type         string     `xml:"instanceType"`
	State        xmlState   `xml:"instanceState"`
	Image        string     `xml:"imageId"`
	Architecture string     `xml:"architecture"`
	Launched     string     `xml:"launchTime"`
	Zone         string     `xml:"placement>availabilityZone"`
	ZoneID       string     `xml:"placement>availabilityZoneId"`
	Tenancy      string     `xml:"placement>tenancy"`
	Group        string     `xml:"placement>groupId,omitempty"`
	Partition    int        `xml:"placement>partitionNumber,omitempty"`
	VPC          string     `xml:"vpcId"`
	Subnet       string     `xml:"subnetId"`
	Groups       []xmlGroup `xml:"groupSet>item"`
	Tags         []xmlTag   `xml:"tagSet>item"`
	Lifecycle    string     `xml:"instanceLifecycle,omitempty"`
	SpotRequest  string     `xml:"spotInstanceRequestId,omitempty"`
	Reservation  string     `xml:"capacityReservationId,omitempty"`
	Preference   string     `xml:"capacityReservationSpecification>capacityReservationPreference"`
}

func (w *world) describeInstances(r *request) ([]byte, *fault) {
	found, next, refusal := instances.describe(r, w.launched())
	if refusal != nil {
		return nil, refusal
	}
	// What EC2 calls a reservation here is a launch, and has nothing to do with capacity.
	type launch struct {
		ID       string      `xml:"reservationId"`
		Owner    string      `xml:"ownerId"`
		Instance xmlInstance `xml:"instancesSet>item"`
	}
	return ec2Reply(r, struct {
		Items []launch `xml:"reservationSet>item"`
		Next  string   `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(i *instance, _ int) launch {
		serial := strings.TrimPrefix(i.ID, "i-")
		return launch{"r-" + serial, aws.AccountID, xmlInstance{
			ID: i.ID, Type: i.Type, State: stateOf(i), Image: i.Image.ID, Architecture: i.Image.Architecture, Launched: timestamp(i.Launched),
			Zone: i.Zone, ZoneID: zoneID(i.Zone), Tenancy: cmp.Or(i.tenancy, "default"), VPC: vpcID, Subnet: i.Subnet,
			Group: i.Template.PlacementGroup, Partition: i.Partition,
			Groups:      lo.Map(i.SecurityGroups, func(id string, _ int) xmlGroup { return xmlGroup{id} }),
			Tags:        xmlTags(i.Tags),
			Lifecycle:   lo.Ternary(i.CapacityType == onDemand, "", lifecycleOf(i.CapacityType)),
			SpotRequest: lo.Ternary(i.CapacityType == spot, "sir-"+serial, ""),
			Reservation: i.Reservation, Preference: cmp.Or(i.Template.ReservationPreference, preferOpen),
		}}
	}), next})
}

// named returns the instances that a parameter lists, all or none.
func (w *world) named(r *request, parameter string) (found []*instance, _ *fault) {
	r.call.Resources = lo.Uniq(r.form.list(parameter))
	if len(r.call.Resources) == 0 {
		return nil, missingParameter(parameter)
	}
	for _, id := range r.call.Resources {
		i, exists := w.instance(id)
		if !exists {
			return nil, refuse(instanceNotFound, "The instance ID '%s' does not exist", id)
		}
		found = append(found, i)
	}
	return found, nil
}

func missingParameter(name string) *fault {
	return refuse("MissingParameter", "The request must contain the parameter %s", name)
}

func (w *world) terminateInstances(r *request) ([]byte, *fault) {
	doomed, refusal := w.named(r, "InstanceId")
	if refusal != nil {
		return nil, refusal
	}
	type change struct {
		ID       string   `xml:"instanceId"`
		Previous xmlState `xml:"previousState"`
		Current  xmlState `xml:"currentState"`
	}
	var changes []change
	for _, i := range doomed {
		previous := stateOf(i)
		w.shutDown(i)
		changes = append(changes, change{i.ID, previous, stateOf(i)})
	}
	return ec2Reply(r, struct {
		Items []change `xml:"instancesSet>item"`
	}{changes})
}

func (w *world) createTags(r *request) ([]byte, *fault) {
	if id, found := lo.Find(r.form.list("ResourceId"), func(id string) bool { return !strings.HasPrefix(id, "i-") }); found {
		return nil, unsupported("tagging %s, which is not an instance", id)
	}
	tagged, refusal := w.named(r, "ResourceId")
	if refusal != nil {
		return nil, refusal
	}
	for _, i := range tagged {
		i.Tags = lo.Assign(i.Tags, r.form.tags("Tag"))
	}
	return ec2Reply(r, struct {
		Return bool `xml:"return"`
	}{true})
}

func (*world) runInstances(*request) ([]byte, *fault) {
	return nil, unsupported("ec2:RunInstances, but for a dry run")
}
