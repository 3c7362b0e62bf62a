package invariant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// position counts records from 1, so that 0 means never.
type position int

// run is one pass over a history. It decodes each object once, and keeps what the invariants need to know about the past.
type run struct {
	records []history.Record
	// releases are those that ran: two in an upgrade.
	releases                []string
	unaudited, virtualClock bool
	// writers says who wrote a version, and forged that it was a status of the spec's making.
	writers map[uint64]string
	forged  sets.Set[uint64]

	slowestRequest, lag time.Duration

	at position
	// Karpenter must know what happened up to horizon, which is a lag before now.
	now, horizon time.Time
	gates        gates
	found        []finding

	fleet
	disruptions
	pods
	reservations
	statuses
	teardown
}

type finding struct {
	at position
	Violation
}

// gates is what Karpenter's settings allow.
type gates struct{ repair, legacyRepair, terminateFirstDrift, terminateFirstRepair bool }

func replay(h *history.History) *run {
	r := &run{
		records: h.Records(), releases: h.Releases(), unaudited: h.Unaudited, virtualClock: h.Virtual,
		writers: map[uint64]string{}, forged: sets.New[uint64](),
		fleet: newFleet(), pods: newPods(), reservations: newReservations(), teardown: newTeardown(),
	}
	r.statuses = newStatuses(h.Releases()...)
	r.lookAhead()
	for i, record := range r.records {
		r.at, r.now, r.horizon = position(i+1), record.Time, record.Time.Add(-r.lag)
		switch {
		case record.Change != nil:
			r.change(record.Change)
		case record.Request != nil:
			r.podRequested(record.Request)
			r.noteEditor(record.Request)
		case record.Controller != nil:
			r.restarted(record.Controller)
		}
	}
	r.judgeBudgets()
	r.judgeReplacements()
	r.judgeBlockedCandidates()
	r.judgePodDeletes()
	r.judgeLeaks()
	return r
}

// lookAhead measures the lag, and collects what is said about a version, which may be recorded after the version itself.
func (r *run) lookAhead() {
	for i, record := range r.records {
		switch request := record.Request; {
		case request != nil:
			r.slowestRequest = max(r.slowestRequest, request.Answered.Sub(record.Time))
			// A request that changes nothing is answered with another's version, so Karpenter gets the benefit of the doubt.
			if request.Version != 0 && (r.writers[request.Version] == "" || request.User != history.KarpenterUser) {
				r.writers[request.Version] = request.User
			}
		case record.Forgery != nil:
			r.forged.Insert(record.Forgery.Version)
		case record.Teardown != nil && record.Teardown.Settled:
			r.settledAt, r.settledVersion = position(i+1), record.Teardown.Version
		}
	}
	r.lag = lo.Ternary(r.virtualClock, minVirtualLag, minLag) + requestsPerLag*r.slowestRequest
}

func (r *run) change(change *history.Change) {
	if !change.Apart && change.Version >= r.settledVersion {
		r.judgeLeaks()
	}
	var meta *metadata
	switch change.Ref.Kind {
	case "Event":
		r.eventSeen(change)
		return
	case "NodePool":
		pool := decode[poolObject](change)
		meta = &pool.Metadata
		r.poolChanged(change, pool)
		r.judgeStatus(change, meta, pool.Spec.Template.Spec.NodeClassRef, pool.Status.Conditions)
	case "NodeClaim":
		claim := decode[claimObject](change)
		meta = &claim.Metadata
		r.claimChanged(change, claim)
		r.judgeStatus(change, meta, claim.Spec.NodeClassRef, claim.Status.Conditions)
	case "Node":
		node := decode[nodeObject](change)
		meta = &node.Metadata
		r.nodeChanged(change, node)
	case "Pod":
		pod := decode[podObject](change)
		meta = &pod.Metadata
		r.podChanged(change, pod)
	case "PodDisruptionBudget":
		pdb := decode[pdbObject](change)
		meta = &pdb.Metadata
		r.pdbChanged(change, pdb)
	default:
		object := decode[anyObject](change)
		meta = &object.Metadata
		if change.Ref.Kind == "ConfigMap" {
			r.ledgerChanged(change, meta)
		} else if strings.HasSuffix(change.Ref.Kind, "NodeClass") {
			r.noteReservations(change, meta)
			r.noteClassReason(change, object.Status.Conditions)
		}
	}
	r.noteFinalizers(change, meta)
}

func (r *run) restarted(controller *history.Controller) {
	r.forgetCommands()
	r.stoppedAt = r.at
	if !controller.Running {
		return
	}
	on := func(gate release.Gate) bool {
		return slices.ContainsFunc(r.releases, func(version string) bool { return gate.IsOn(version, controller.Settings) })
	}
	legacy := slices.ContainsFunc(r.releases, release.Set("<=1.14").Has) || controller.Settings["LEGACY_NODE_REPAIR"] == "true"
	r.gates = gates{
		repair: on(release.NodeRepair), legacyRepair: on(release.NodeRepair) && legacy,
		terminateFirstDrift: on(release.TerminateFirstDrift), terminateFirstRepair: on(release.TerminateFirstRepair),
	}
}

func (r *run) byKarpenter(change *history.Change) bool {
	return r.writers[change.Version] == history.KarpenterUser
}

func (r *run) record(at position) *history.Record { return &r.records[at-1] }

func (r *run) report(at position, invariant string, subject history.Ref, expected, observed string) {
	breach := *r.record(at)
	r.found = append(r.found, finding{at, Violation{invariant, subject, subject.String() + " " + expected, observed, &breach}})
}

func (r *run) violations() []Violation {
	slices.SortStableFunc(r.found, func(a, b finding) int {
		return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.Expected, b.Expected), cmp.Compare(a.Subject.UID, b.Subject.UID))
	})
	var violations []Violation
	for _, f := range r.found {
		violations = append(violations, f.Violation)
	}
	return violations
}
