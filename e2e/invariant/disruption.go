package invariant

import (
	"strings"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// From Karpenter 1.15, which is newer than our types.
const (
	rebooting                         = "Rebooting"
	unhealthy karpv1.DisruptionReason = "Unhealthy"
)

// disruptions follows the voluntary disruptions, which several invariants judge.
type disruptions struct {
	started []*disruption
	// sinceRestart is the index of the first one that Karpenter's present process started.
	sinceRestart int
	// launches are the NodeClaims that were created soon after a start.
	launches []launch
	// untainted is the machine that last lost the disrupted taint.
	untainted   *machine
	untaintedAt time.Time
}

// disruption is one attempt to remove or reboot one node. Its reason may show only after its start, so it is judged at the end.
type disruption struct {
	machine                *machine
	reason                 karpv1.DisruptionReason
	reboot, static         bool
	start, drained, ended  position
	startTime              time.Time
	replacements           []*machine
	announced              position
	drainedForAnotherCause bool

	// What held at its start.
	gates   gates
	counts  nodeCounts
	budgets [][]karpv1.Budget
	blocker *blocker
	// calm is nil unless nothing else was going on.
	calm *calm
	// maybeUninitialized says that Karpenter may have taken the node for uninitialized.
	maybeUninitialized bool

	// number counts the NodePool's disruptions from 1. If it was cancelled, cancelledAfter is the number of the last that had started.
	number, cancelledAfter int
}

// followNode takes the disrupted taint for a start only on the audit log's word: users set it too, and so does every drain.
func (r *run) followNode(change *history.Change, m *machine, before *nodeObject) {
	switch was, is := before.tainted(), m.node.tainted(); {
	case was && !is:
		r.untainted, r.untaintedAt = m, r.now
		r.cancel(m)
	case is && !was && r.byKarpenter(change) && !m.node.Metadata.deleting() && m.disruption == nil:
		r.begin(m)
	}
}

func (r *run) followClaim(change *history.Change, m *machine, before *claimObject) {
	was, is := before.Status.Conditions, m.claim.Status.Conditions
	const marked = karpv1.ConditionTypeDisruptionReason
	switch {
	case is.isTrue(rebooting) && !was.isTrue(rebooting):
		r.end(m)
		r.begin(m).reboot = true
	case was.isTrue(rebooting) && !is.isTrue(rebooting):
		r.end(m)
	case is.isTrue(marked) && !was.isTrue(marked) && m.disruption == nil && !m.claim.Metadata.deleting() && !r.forged.Has(change.Version):
		r.begin(m)
	case was.isTrue(marked) && !is.isTrue(marked):
		r.cancel(m)
	}
	if d := m.disruption; d != nil {
		d.readReason()
		if m.gone || m.claim.Metadata.deleting() {
			r.noteDrain(d, r.deletedForAnotherCause(change, d))
		}
	}
}

func (r *run) begin(m *machine) *disruption {
	p := m.pool
	p.started++
	d := &disruption{
		machine: m, static: p.replicas != nil, start: r.at, startTime: r.now, number: p.started,
		gates: r.gates, counts: r.countsOf(p), budgets: p.budgets.since(r.horizon), blocker: r.blockerOn(m),
		maybeUninitialized: !m.counted.heldSince(r.horizon),
	}
	d.readReason()
	d.calm = r.calmFor(m)
	m.disruption, m.lastDisruption, r.started = d, d, append(r.started, d)
	return d
}

// readReason uses the message, since up to 1.4 the condition's reason is its own type.
func (d *disruption) readReason() {
	if reason := d.machine.claim.Status.Conditions.get(karpv1.ConditionTypeDisruptionReason).Message; reason != "" {
		d.reason = karpv1.DisruptionReason(reason)
	}
}

// mayBe reports whether the disruption has this reason, or does not tell.
func (d *disruption) mayBe(reason karpv1.DisruptionReason) bool {
	return d.reason == reason || d.reason == "" && (reason != unhealthy || d.gates.repair && !d.gates.legacyRepair)
}

// exemptFromBudgets reports whether this may be the repair of an uninitialized node, which is outside the budgets.
func (d *disruption) exemptFromBudgets() bool { return d.maybeUninitialized && d.mayBe(unhealthy) }

func (r *run) end(m *machine) {
	if m.disruption != nil {
		m.disruption.ended, m.disruption = r.at, nil
		r.updateShare(m)
	}
}

func (r *run) cancel(m *machine) {
	if d := m.disruption; d != nil && !d.reboot {
		d.cancelledAfter = m.pool.started
		r.end(m)
	}
}

// forgetCommands ends what only Karpenter's memory held. A reboot is in its NodeClaim's status, and goes on.
func (r *run) forgetCommands() {
	for _, d := range r.started[r.sinceRestart:] {
		if d.ended == 0 && !d.reboot {
			r.end(d.machine)
		}
	}
	r.sinceRestart = len(r.started)
}

func (r *run) eventSeen(change *history.Change) {
	m := r.machines[change.About]
	if m == nil || change.Gone() {
		return
	}
	switch event, d := decode[eventObject](change), m.lastDisruption; {
	case event.Reason == "DisruptionLaunching":
		m.isReplacement = true
	case event.Reason == "InstanceUnhealthy":
		m.impaired = true
	case event.Reason == "DisruptionTerminating" && d != nil && d.announced == 0:
		d.announced = r.at
		// Before 1.2 only this names the reason, as in "Disrupting NodeClaim: Drifted/Replace".
		if reason, found := strings.CutPrefix(event.Message, "Disrupting NodeClaim: "); found && d.reason == "" {
			reason, _, _ = strings.Cut(reason, "/")
			d.reason = karpv1.DisruptionReason(reason)
		}
	}
}
