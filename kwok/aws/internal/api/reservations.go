package api

import (
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// What a launch template may prefer as to reservations.
const (
	preferOpen = "open"
	preferNone = "none"
	preferOnly = "capacity-reservations-only"
)

func expired(r aws.Reservation) bool { return !r.Ends.IsZero() && !time.Now().Before(r.Ends) }

// reclaimLead is how long before a Capacity Block's end EC2 begins to terminate its instances.
const reclaimLead = 30 * time.Minute

func reclaimed(r aws.Reservation) bool { return r.Block && time.Until(r.Ends) <= reclaimLead }

func reservationState(r aws.Reservation) string { return lo.Ternary(expired(r), "expired", "active") }

func matchCriteria(r aws.Reservation) string { return lo.Ternary(r.Open, "open", "targeted") }

// marketOf is the MarketType of the launch templates that may name a reservation.
func marketOf(r aws.Reservation) string {
	return lo.If(r.Block, capacityBlock).ElseIf(r.Interruptible, interruptible).Else("")
}

func (w *world) reservation(id string) (aws.Reservation, bool) {
	return lo.Find(w.account.Reservations, func(r aws.Reservation) bool { return r.ID == id })
}

func (w *world) available(r aws.Reservation) int {
	if expired(r) || reclaimed(r) {
		return 0
	}
	return max(0, r.Count-lo.CountBy(w.instances, func(i *instance) bool { return i.Reservation == r.ID && i.State == aws.Running }))
}

// settleReservations takes instances out of the reservations that no longer hold them. They run on, unless theirs was interruptible, or a block that is about to end.
func (w *world) settleReservations() {
	for _, i := range w.instances {
		if i.Reservation == "" || i.starting {
			continue
		}
		r, found := w.reservation(i.Reservation)
		lost := !found || expired(r) || r.InstanceType != i.Type || r.Zone != i.Zone
		if reclaimed(r) || lost && i.CapacityType == reservedCapacity {
			w.shutDown(i)
		}
		if lost {
			i.Reservation = ""
		}
	}
}

var reservations = listing[aws.Reservation]{
	key: func(r aws.Reservation) string { return r.ID }, named: "CapacityReservationId", missing: "InvalidCapacityReservationId.NotFound",
	tags: func(r aws.Reservation) aws.Tags { return r.Tags },
	filters: map[string]func(aws.Reservation) string{
		"state":                   reservationState,
		"instance-match-criteria": matchCriteria,
		"owner-id":                always[aws.Reservation](aws.AccountID),
		"instance-type":           func(r aws.Reservation) string { return r.InstanceType },
		"availability-zone":       func(r aws.Reservation) string { return r.Zone },
	},
}

func (w *world) describeReservations(r *request) ([]byte, *fault) {
	found, next, refusal := reservations.describe(r, w.account.Reservations)
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		ID            string   `xml:"capacityReservationId"`
		Owner         string   `xml:"ownerId"`
		InstanceType  string   `xml:"instanceType"`
		Platform      string   `xml:"instancePlatform"`
		Tenancy       string   `xml:"tenancy"`
		Zone          string   `xml:"availabilityZone"`
		ZoneID        string   `xml:"availabilityZoneId"`
		Total         int      `xml:"totalInstanceCount"`
		Available     int      `xml:"availableInstanceCount"`
		State         string   `xml:"state"`
		Match         string   `xml:"instanceMatchCriteria"`
		Type          string   `xml:"reservationType"`
		Interruptible bool     `xml:"interruptible"`
		EndType       string   `xml:"endDateType"`
		End           string   `xml:"endDate,omitempty"`
		Tags          []xmlTag `xml:"tagSet>item"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"capacityReservationSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(c aws.Reservation, _ int) item {
		return item{
			ID: c.ID, Owner: aws.AccountID, InstanceType: c.InstanceType, Platform: linux, Tenancy: "default", Zone: c.Zone, ZoneID: zoneID(c.Zone),
			Total: c.Count, Available: w.available(c), State: reservationState(c), Match: matchCriteria(c),
			Type: lo.Ternary(c.Block, capacityBlock, "default"), Interruptible: c.Interruptible,
			EndType: lo.Ternary(c.Ends.IsZero(), "unlimited", "limited"),
			End:     lo.Ternary(c.Ends.IsZero(), "", timestamp(c.Ends)),
			Tags:    xmlTags(c.Tags),
		}
	}), next})
}
