package invariant

import (
	"fmt"
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// reservations follows the simulated cloud's ledger.
type reservations struct {
	// instances are those that run, by the name of their entry: the UID of the NodeClaim or, on AWS, the instance's id.
	instances map[types.UID]instance
	taken     map[string]int
	// offered has each NodeClass's reservations.
	offered map[classRef]*timeline[[]cloud.Reservation]
}

type instance struct {
	ref         history.Ref
	launched    position
	reservation string
}

func newReservations() reservations {
	return reservations{instances: map[types.UID]instance{}, taken: map[string]int{}, offered: map[classRef]*timeline[[]cloud.Reservation]{}}
}

func (r *run) noteReservations(change *history.Change, meta *metadata) {
	class := classRef{change.Ref.Kind, change.Ref.Name}
	if r.offered[class] == nil {
		r.offered[class] = &timeline[[]cloud.Reservation]{}
	}
	config, _ := cloud.ConfigOf(&metav1.ObjectMeta{Annotations: meta.Annotations}) // a malformed one offers nothing
	r.offered[class].set(r.now, config.Reservations)
}

func (r *run) ledgerChanged(change *history.Change, meta *metadata) {
	if change.Ref.Namespace != cloud.LedgerNamespace || meta.Labels[cloud.InstanceLabel] == "" {
		return
	}
	claim := types.UID(change.Ref.Name)
	m := r.machines[claim]
	switch known, runs := r.instances[claim]; {
	case runs && change.Gone():
		r.taken[known.reservation]--
		delete(r.instances, claim)
	case !runs && !change.Gone():
		id := meta.Labels[cloud.ReservationLabel]
		r.instances[claim] = instance{change.Ref, r.at, id}
		r.taken[id]++
		if id != "" && m != nil {
			r.judgeReservedLaunch(m, id)
		}
	}
}

func (r *run) instanceRuns(m *machine) bool {
	_, byClaim := r.instances[m.ref.UID]
	_, byID := r.instances[types.UID(path.Base(m.claim.Status.ProviderID))]
	return byClaim || byID
}

// judgeReservedLaunch judges only launches: lowering a reservation's count terminates nothing.
func (r *run) judgeReservedLaunch(m *machine, id string) {
	offered := r.offered[m.claim.Spec.NodeClassRef]
	if offered == nil {
		return
	}
	count := 0
	for _, reservations := range offered.since(r.horizon) {
		for _, reservation := range reservations {
			if reservation.ID == id {
				count = max(count, reservation.Count)
			}
		}
	}
	if r.taken[id] > count {
		r.report(r.at, Reservation, m.ref, fmt.Sprintf("to be launched into the reservation %s only if that had room", id),
			fmt.Sprintf("its launch made %d instances in a reservation for %d", r.taken[id], count))
	}
}
