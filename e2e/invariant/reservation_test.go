package invariant_test

import (
	"testing"

	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestReservations(t *testing.T) {
	second := func(count int, between func(*world, *machine)) func(*world) {
		return func(w *world) {
			w.reserve("r", count)
			between(w, w.launch("r"))
			w.launch("r")
		}
	}
	judge(t, invariant.Reservation, map[string]testCase{
		"filled": {build: second(2, func(w *world, m *machine) { w.Put(m.entry); w.launch("") })},
		"overfilled": {second(1, func(*world, *machine) {}),
			"expected NodeClaim claim-2 to be launched into the reservation r only if that had room, but its launch made 2 instances in a reservation for 1"},
		"a place was freed":           {build: second(1, func(w *world, m *machine) { w.Remove(m.entry) })},
		"a draining node keeps its":   {second(1, func(w *world, m *machine) { w.deleteClaim(m, user) }), "made 2"},
		"raised":                      {build: second(1, func(w *world, _ *machine) { w.reserve("r", 2) })},
		"lowered during the launch":   {build: second(2, func(w *world, _ *machine) { w.reserve("r", 1); w.Wait(brief) })},
		"lowered before the launch":   {second(2, func(w *world, _ *machine) { w.reserve("r", 1); w.Wait(long) }), "for 1"},
		"withdrawn before the launch": {second(2, func(w *world, _ *machine) { w.reserve("other", 2); w.Wait(long) }), "for 0"},
		"lowered below its use": {build: func(w *world) {
			w.reserve("r", 1)
			m := w.launch("r")
			w.reserve("r", 0)
			w.Wait(long)
			w.Put(m.entry)
		}},
	})
}
