package api

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/kwok/aws"
)

// priceWait bounds the wait for a controller that asks for no prices, as in an isolated VPC.
const priceWait = 15 * time.Second

// startup follows a controller from its first call, to keep its start from being a race.
//
// The controller caches a type's offerings under the type's zones. If it computes them before it has begun to fetch prices, it
// uses its built-in ones for minutes. Those have spot as dear as on-demand, and lack the kwok provider's types. So a
// listing of offerings waits until prices have been asked for. From 1.8 one listing comes before any controller runs, and
// cannot wait: that has [aws.SpareZone] too, so that nothing which is cached from it is used once the next has come.
type startup struct {
	phase phase
	// since is where the start is in the log of calls.
	since int
}

type phase int

const (
	settled phase = iota
	started
	// hydrating follows a whole listing of types. Once the controllers run, types and offerings are listed side by side.
	hydrating
	awaitingPrices
)

// noteStart takes the dry run with which the controller checks that it can reach EC2 for a start.
func (w *world) noteStart(call aws.Call) {
	if call.DryRun && call.Action == "DescribeInstanceTypes" {
		w.startup = startup{phase: started, since: len(w.calls)}
	}
}

func (w *world) noteTypesListed() {
	if w.startup.phase == started {
		w.startup.phase = hydrating
	}
}

func (w *world) noteOfferingsListed() {
	if w.startup.phase == hydrating {
		w.startup.phase = awaitingPrices
	}
}

// offeringsToList may give up the lock for a while.
func (w *world) offeringsToList(r *request) []offering {
	offerings := w.offerings()
	switch w.startup.phase {
	case settled:
	case hydrating:
		for _, t := range w.types {
			if w.account.Catalogue != nil || slices.Equal(t.Zones, aws.WorldZones()) {
				offerings = append(offerings, offering{t.Name, aws.SpareZone})
			}
		}
	case started, awaitingPrices:
		w.startup.phase = awaitingPrices
		for deadline := time.Now().Add(priceWait); !w.askedForPrices() && time.Now().Before(deadline); {
			if !w.await(r.ctx, deadline) {
				return offerings
			}
		}
		w.startup.phase = settled
	}
	return offerings
}

// askedForPrices is enough, as whoever needs a price in the controller then waits for the answer.
func (w *world) askedForPrices() bool {
	asked := func(action string) bool {
		return slices.ContainsFunc(w.calls[w.startup.since:], func(call aws.Call) bool { return call.Action == action })
	}
	return asked("GetProducts") && asked("DescribeSpotPriceHistory")
}
