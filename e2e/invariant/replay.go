package invariant

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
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
	// partial says that the history lacks some of what Karpenter saw, or who changed it.
	partial bool
	// class is the first NodeClass, which stands for Karpenter where no one object is at fault.
	class  history.Ref
	waived sets.Set[string]
	// launchedAt says when Karpenter's request for each of its NodeClaims was answered.
	launchedAt map[types.UID]time.Time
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
	activity
	writes
	scrapes
	plans
	supply
	churn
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
		partial: h.Shared || h.Unaudited, class: history.Ref{Kind: "Controller", Name: "karpenter"}, waived: sets.New[string](), launchedAt: map[types.UID]time.Time{},
		activity: newActivity(h.Start), writes: writes{}, plans: newPlans(), supply: newSupply(),
	}
	r.statuses = newStatuses(h.Releases()...)
	r.lookAhead()
	for i, record := range r.records {
		r.at, r.now, r.horizon = position(i+1), record.Time, record.Time.Add(-r.lag)
		r.judgeWaitingPods()
		switch {
		case record.Change != nil:
			r.change(record.Change)
		case record.Request != nil:
			r.podRequested(record.Request)
			r.noteEditor(record.Request)
			r.noteRequester(record.Request)
			r.judgeWriteRate(record.Request)
			r.judgeRequest(record.Request)
		case record.Controller != nil:
			r.restarted(record.Controller)
			r.noteRestart(record.Controller)
		case record.Metrics != "" || record.Scrape != "":
			r.judgeScrape(record.Metrics + record.Scrape)
		case record.Panic != "":
			r.reportPanic("its log has " + record.Panic)
		case record.Fault != nil:
			r.noteFault(record.Fault)
		case record.Step != "":
			r.beginPeriod()
		case record.Waiver != nil:
			r.waived.Insert(record.Waiver.Rule)
		}
	}
	r.judgeBudgets()
	r.judgeReplacements()
	r.judgeBlockedCandidates()
	r.judgePodDeletes()
	r.judgeLeaks()
	r.judgeConsolidations()
	return r
}

// lookAhead measures the lag, and collects what is said about a version, which may be recorded after the version itself.
func (r *run) lookAhead() {
	var stale time.Duration
	for i, record := range r.records {
		switch request := record.Request; {
		case request != nil:
			r.slowestRequest = max(r.slowestRequest, request.Answered.Sub(record.Time))
			// A request that changes nothing is answered with another's version, so Karpenter gets the benefit of the doubt.
			if request.Version != 0 && (r.writers[request.Version] == "" || request.User != history.KarpenterUser) {
				r.writers[request.Version] = request.User
			}
			if request.User == history.KarpenterUser && request.Verb == "create" && request.Object.Kind == "NodeClaim" && request.Version != 0 {
				r.launchedAt[request.Object.UID] = request.Answered
			}
		case record.Fault != nil && record.Fault.Stale:
			stale = max(stale, record.Fault.Until.Sub(record.Time))
		case record.Forgery != nil:
			r.forged.Insert(record.Forgery.Version)
		case record.Teardown != nil && record.Teardown.Settled:
			r.settledAt, r.settledVersion = position(i+1), record.Teardown.Version
		}
	}
	r.lag = lo.Ternary(r.virtualClock, minVirtualLag, minLag) + requestsPerLag*r.slowestRequest + stale
}

func (r *run) change(change *history.Change) {
	if !change.Apart && change.Version >= r.settledVersion {
		r.judgeLeaks()
	}
	var meta *metadata
	switch change.Ref.Kind {
	case "Event":
		r.eventSeen(change)
		r.noteNomination(change)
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
			r.classChanged(change, meta)
		}
		r.otherChanged(change)
	}
	r.noteExistence(change)
	r.noteFinalizers(change, meta)
}

func (r *run) restarted(controller *history.Controller) {
	r.forgetCommands()
	r.interruptions = append(r.interruptions, interruption{began: r.at})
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
	r.reportSentence(at, invariant, subject, subject.String()+" "+expected, observed)
}

// reportSentence is for what is expected of Karpenter, rather than of the subject.
func (r *run) reportSentence(at position, invariant string, subject history.Ref, expected, observed string) {
	breach := *r.record(at)
	r.found = append(r.found, finding{at, Violation{invariant, subject, expected, observed, &breach}})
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
