package invariant

import (
	"fmt"
	"slices"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

const replacementFirst = "to be drained only after its replacement was initialized"

// oneCommand is how far apart the starts of one consolidation's nodes may be. The next is at least 15 s later.
const oneCommand = 10 * time.Second

// launch is a new NodeClaim, and the index of the disruption that had last started.
// Karpenter starts one command at a time, and creates its replacements before the next, so that is the one it could replace.
type launch struct {
	machine *machine
	after   int
}

func (r *run) noteCreation(m *machine) {
	last := len(r.started) - 1
	if last < 0 {
		return
	}
	d := r.started[last]
	// A node whose taint was just removed may be chosen again without a new one, as Karpenter's cache still shows the old.
	unseen := r.untainted != nil && r.untainted.disruption == nil && r.untaintedAt.After(r.horizon)
	if d.ended == 0 && !d.static && !d.reboot && !unseen && d.startTime.After(r.horizon) {
		r.launches = append(r.launches, launch{m, last})
	}
}

// deletedForAnotherCause reports whether anything but its disruption may have deleted a NodeClaim.
func (r *run) deletedForAnotherCause(change *history.Change, d *disruption) bool {
	m := d.machine
	meta := m.claim.Metadata
	lifetime, never := time.ParseDuration(m.claim.Spec.ExpireAfter)
	expired := never == nil && !meta.CreationTimestamp.Add(lifetime).After(meta.DeletionTimestamp)
	nodeDeleted := m.node == nil || m.node.Metadata.deleting()
	collected := !m.node.ready() && !r.instanceRuns(m)
	repaired := r.gates.legacyRepair && meta.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey] != ""
	scaledDown := m.pool.scaledDown.After(d.startTime.Add(-r.lag))
	return !r.byKarpenter(change) || expired || nodeDeleted || collected || repaired || scaledDown
}

// noteDrain notes the first sign of a drain: the NodeClaim's deletion, or Karpenter's removal of a pod.
func (r *run) noteDrain(d *disruption, anotherCause bool) {
	if d.drained != 0 || d.reboot {
		return
	}
	d.drained, d.drainedForAnotherCause = r.at, anotherCause
	terminateFirst := d.gates.terminateFirstDrift && d.mayBe(karpv1.DisruptionReasonDrifted) || d.gates.terminateFirstRepair && d.mayBe(unhealthy)
	if p := d.machine.pool; d.static && !anotherCause && !terminateFirst && !p.takeSpare(d) {
		r.report(r.at, ReplacementFirst, d.machine.ref, replacementFirst,
			fmt.Sprintf("its drain began when the static NodePool %s had initialized no new NodeClaim for it, and no terminate-first gate allowed that", p.name))
	}
}

func (p *pool) addSpare(m *machine) {
	if p.replicas != nil {
		i, _ := slices.BinarySearch(p.spares, m.created)
		p.spares = slices.Insert(p.spares, i, m.created)
	}
}

// takeSpare finds a static node's replacement. Such commands start in parallel, each with one new NodeClaim, so any pairing may be the
// true one. Taking the oldest NodeClaim that is young enough leaves the most for the others.
func (p *pool) takeSpare(d *disruption) bool {
	i, _ := slices.BinarySearch(p.spares, d.start)
	if i == len(p.spares) {
		return false
	}
	p.spares = slices.Delete(p.spares, i, i+1)
	return true
}

func (r *run) judgeReplacements() {
	for _, l := range r.launches {
		if l.machine.isReplacement {
			for _, d := range r.commandEndingWith(l.after) {
				d.replacements = append(d.replacements, l.machine)
			}
		}
	}
	for _, d := range r.started {
		i := slices.IndexFunc(d.replacements, func(m *machine) bool { return r.drainedBefore(d, m) })
		if i < 0 {
			continue
		}
		m, when := d.replacements[i], "was never initialized"
		if m.initialized != 0 {
			when = fmt.Sprintf("was initialized only %.1fs later", r.record(m.initialized).Time.Sub(r.record(d.drained).Time).Seconds())
		}
		r.report(d.drained, ReplacementFirst, d.machine.ref, replacementFirst, fmt.Sprintf("its drain began, and its replacement, %s, %s", m.ref, when))
	}
}

// commandEndingWith returns the disruptions that were decided together. Only consolidation replaces several nodes at once.
func (r *run) commandEndingWith(index int) []*disruption {
	last, first := r.started[index], index
	for ; first > 0 && last.reason == karpv1.DisruptionReasonUnderutilized; first-- {
		d := r.started[first-1]
		apart := last.startTime.Sub(d.startTime)+r.slowestRequest >= oneCommand
		if d.reason != last.reason || len(d.replacements) > 0 || apart || d.drained != 0 && d.drained < last.start {
			break
		}
	}
	return r.started[first : index+1]
}

func (r *run) drainedBefore(d *disruption, replacement *machine) bool {
	initialized := replacement.initialized
	if d.drained == 0 || initialized != 0 && initialized < d.drained {
		return false
	}
	if !r.unaudited {
		return !d.drainedForAnotherCause
	}
	// Who deleted the NodeClaim is unknown, but Karpenter announces the end of its wait.
	if d.announced == 0 || initialized == 0 {
		return d.announced != 0
	}
	if event := r.record(d.announced); event.Change.Apart {
		return r.record(initialized).Time.Sub(event.Time) >= r.lag
	}
	return d.announced < initialized
}
