package invariant

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	// batchWindow is the longest that Karpenter collects pods before it launches for them.
	batchWindow = 10 * time.Second
	// aftermath is how long after a node's end a launch may be due to it.
	aftermath = 30 * time.Second
)

// calm is the start of a disruption that moves at most one pod, with nothing else going on.
// Only then is the outcome Karpenter's alone: kube-scheduler may pack several pods otherwise than Karpenter did.
type calm struct{ moved, podsMade, claimsDeleted int }

// relaunch is a NodeClaim that was made in the aftermath of a calm disruption.
type relaunch struct {
	machine *machine
	after   *disruption
}

func (r *run) calmFor(m *machine) *calm {
	since := r.horizon.Add(-batchWindow)
	if m.node == nil || len(r.waiting) > 0 || r.disturbedAt.After(since) || r.lastClaimDeleted.After(since) || r.kinds.Has("CapacityBuffer") {
		return nil
	}
	moved := lo.CountBy(r.podsOn[m.node.ref.Name].UnsortedList(), func(p *pod) bool { return !p.daemon && p.endedAt.IsZero() })
	if moved > 1 || lo.SomeBy(lo.Values(r.live), func(other *machine) bool { return other != m && other.openAt == 0 }) {
		return nil
	}
	return &calm{moved, r.podsMade, r.claimsDeleted}
}

func (r *run) noteRelaunch(m *machine) {
	d := lo.LastOrEmpty(r.started)
	if d == nil || d.calm == nil || d.cancelledAfter != 0 || m.pool.replicas != nil || r.disturbedAt.After(d.startTime) {
		return
	}
	old := d.machine
	onlyItsOwn := r.podsMade-d.calm.podsMade <= d.calm.moved && r.claimsDeleted-d.calm.claimsDeleted == 1 && old.deletionCounted && !old.lost
	if onlyItsOwn && (!old.gone || r.goneAt[withoutUID(old.ref)].Add(aftermath).After(r.now)) {
		r.relaunches = append(r.relaunches, relaunch{m, d})
	}
}

// judgeConsolidations comes last, as a reason, a price and the event that marks a replacement all follow the launch.
func (r *run) judgeConsolidations() {
	for _, l := range r.relaunches {
		if d := l.after; !l.machine.isReplacement && (d.reason == karpv1.DisruptionReasonEmpty || d.reason == karpv1.DisruptionReasonUnderutilized) {
			r.report(l.machine.created, NotUndone, d.machine.ref, "to be consolidated only if no further node would then be needed",
				fmt.Sprintf("Karpenter removed it as %s, and %.0fs later, with nothing else changed, created %s", d.reason, r.record(l.machine.created).Time.Sub(d.startTime).Seconds(), l.machine.ref))
		}
	}
	for _, l := range r.launches {
		// An overlay changes Karpenter's prices, and not the cloud's.
		if l.machine.isReplacement && r.started[l.after].reason == karpv1.DisruptionReasonUnderutilized && !r.kinds.Has("NodeOverlay") {
			r.judgeSaving(l)
		}
	}
}

func (r *run) judgeSaving(l launch) {
	last, before := r.started[l.after], 0.0
	for _, d := range slices.Backward(r.started[:l.after+1]) {
		if last.startTime.Sub(d.startTime) > oneCommand+r.slowestRequest {
			break
		}
		// A reservation's price rounds to nothing.
		price, _ := d.machine.price()
		if price == 0 {
			return
		}
		before += price
	}
	if after, _ := l.machine.price(); after >= before {
		r.report(l.machine.created, Cheaper, last.machine.ref, "to be consolidated only into something cheaper",
			fmt.Sprintf("what was replaced cost %.4f an hour, and its replacement, %s, costs %.4f", before, l.machine.ref, after))
	}
}
