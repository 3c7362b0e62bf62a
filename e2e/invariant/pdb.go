package invariant

import (
	"cmp"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

type pdb struct {
	ref      history.Ref
	object   *pdbObject
	selector labels.Selector
	indexKey indexKey
	// unchanged and exhausted both start afresh with each edit.
	unchanged, exhausted streak
	// paidFor are the pods for whose eviction the API server has spent an allowance.
	paidFor sets.Set[string]
}

func (b *pdb) String() string {
	status := b.object.Status
	return fmt.Sprintf("%s (disruptionsAllowed %d, currentHealthy %d, desiredHealthy %d)", b.ref, status.DisruptionsAllowed, status.CurrentHealthy, status.DesiredHealthy)
}

func (r *run) pdbChanged(change *history.Change, object *pdbObject) {
	b := r.pdbs.byUID[change.Ref.UID]
	if b == nil {
		b = &pdb{ref: change.Ref, paidFor: sets.New[string]()}
		r.pdbs.byUID[change.Ref.UID] = b
	}
	before := b.object
	b.object = object
	if before == nil || before.Metadata.Generation != object.Metadata.Generation {
		r.pdbs.add(b, object.Spec.Selector)
		b.unchanged, b.exhausted = streak{r.now}, streak{}
	}
	b.exhausted.set(r.now, object.Status.DisruptionsAllowed == 0)
	if before == nil || before.Status.DisruptionsAllowed > 0 && before.Status.ObservedGeneration >= before.Metadata.Generation {
		for name := range object.Status.DisruptedPods {
			b.paidFor.Insert(name)
		}
	}
	if change.Gone() {
		r.pdbs.remove(b)
		delete(r.pdbs.byUID, change.Ref.UID)
	}
}

// judgeEviction wants each PDB of a healthy pod to have paid for its eviction.
func (r *run) judgeEviction(p *pod) {
	// What changed while the request was under way may not have been seen.
	asked := r.horizon
	if at := r.removals[nameOf(p.ref)]; at != 0 {
		asked = r.record(at).Time
	}
	for _, b := range r.pdbs.selecting(p) {
		if p.healthy.heldSince(asked) && b.unchanged.heldSince(asked) && !b.paidFor.Has(p.ref.Name) {
			r.report(r.at, PDB, p.ref, "to be evicted only within its PodDisruptionBudget",
				fmt.Sprintf("it was evicted while healthy, and %s spent no allowance on it", b))
		}
		b.paidFor.Delete(p.ref.Name)
	}
}

// blocker is a pod whose PDB keeps its node from being a candidate.
type blocker struct{ pod, pdb string }

func (r *run) blockerOn(m *machine) (found *blocker) {
	if m.node == nil {
		return nil
	}
	for p := range r.podsOn[m.node.ref.Name] {
		if p.stays || !p.healthy.heldSince(r.horizon) {
			continue
		}
		for _, b := range r.pdbs.selecting(p) {
			if b.exhausted.heldSince(r.horizon) && (found == nil || p.ref.String() < found.pod) {
				found = &blocker{p.ref.String(), b.String()}
			}
		}
	}
	return found
}

// judgeBlockedCandidates wants no disruption to start whose drain a PDB is known to stop.
func (r *run) judgeBlockedCandidates() {
	for _, d := range r.started {
		bounded := d.mayBe(unhealthy) || d.mayBe(karpv1.DisruptionReasonDrifted) && d.machine.claim.Spec.TerminationGracePeriod != nil
		if d.blocker != nil && !bounded {
			r.report(d.start, PDB, d.machine.ref, "not to be disrupted while a PodDisruptionBudget forbids evicting one of its pods",
				fmt.Sprintf("Karpenter began to disrupt it (%s) when it ran the healthy %s under %s", cmp.Or(d.reason, "no reason given"), d.blocker.pod, d.blocker.pdb))
		}
	}
}

// noteDeadline takes the NodeClaim's word for its deadline only where that need not follow from its terminationGracePeriod.
func (r *run) noteDeadline(change *history.Change, m *machine, before *claimObject) {
	const key = karpv1.NodeClaimTerminationTimestampAnnotationKey
	text := m.claim.Metadata.Annotations[key]
	if text == "" || text == before.Metadata.Annotations[key] && m.created != r.at {
		return
	}
	repair := r.gates.repair || m.lastDisruption != nil && m.lastDisruption.reason == unhealthy
	deadline, err := time.Parse(time.RFC3339, text)
	switch {
	case err != nil:
	case repair || !r.byKarpenter(change):
		m.deadline = sooner(m.deadline, deadline)
	default:
		m.ownDeadline = sooner(m.ownDeadline, deadline)
	}
}

// sooner takes the zero time for no deadline.
func sooner(a, b time.Time) time.Time { return lo.Earliest(lo.Compact([]time.Time{a, b})...) }

// judgePodDeletes wants Karpenter to go around the Eviction API only for a pod that would otherwise outlast its node's deadline.
func (r *run) judgePodDeletes() {
	judged := sets.New[*pod]()
	for _, at := range r.deletes {
		request := r.record(at).Request
		p := cmp.Or(r.podsByUID[request.Object.UID], r.podsByName[nameOf(request.Object)])
		if p == nil || judged.Has(p) {
			continue
		}
		judged.Insert(p)
		if why := whyNotDeletable(p, request); why != "" {
			r.report(at, PDB, p.ref, "to be deleted by Karpenter only where a termination grace period or repair allows it",
				"Karpenter sent it a DELETE, which no PodDisruptionBudget can refuse, "+why)
		}
	}
}

func whyNotDeletable(p *pod, request *history.Request) string {
	m := p.machine
	if m == nil {
		return "and it ran on no NodeClaim's node"
	}
	deleted, deadline := m.claim.Metadata.DeletionTimestamp, m.deadline
	if deleted.IsZero() || deleted.After(request.Answered) {
		return fmt.Sprintf("when %s was not being deleted", m.ref)
	}
	if period := m.claim.Spec.TerminationGracePeriod; period != nil {
		deadline = sooner(deadline, deleted.Add(period.Duration))
	}
	if m.impaired {
		deadline = sooner(deadline, m.ownDeadline)
	}
	if deadline.IsZero() {
		return fmt.Sprintf("and %s has no terminationGracePeriod and was not under repair", m.ref)
	}
	grace := p.grace
	if p.deletedAt < request.Version {
		grace = max(grace, p.deletionGrace)
	}
	// Deadlines are stored in whole seconds.
	if left := deadline.Sub(request.Answered); left > grace+time.Second {
		return fmt.Sprintf("%.1fs before the deadline of %s, though it needs only %s of grace", left.Seconds(), m.ref, grace)
	}
	return ""
}
