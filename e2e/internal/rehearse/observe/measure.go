package observe

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/kwok/aws"
)

// Span places a phase in a history. Its moments are ones at which the cluster was quiet.
type Span struct {
	Goal
	From, To time.Time
	// Stalls are when blocked drains were seen, just before their grace periods were made to end.
	Stalls    []time.Time
	Unsettled string
	Endless   bool
}

// Measure returns a phase for each span. The spans must follow each other.
func Measure(h *history.History, p *plan.Plan, catalogue []aws.InstanceType, spans []Span) ([]Phase, error) {
	m := &replayer{
		State: NewState(p), records: h.Records(), prices: lo.KeyBy(catalogue, func(t aws.InstanceType) string { return t.Name }),
		available: map[string]int{}, createdAt: map[types.UID]time.Time{}, named: map[history.Ref]pod{},
	}
	phases := make([]Phase, len(spans))
	for i, span := range spans {
		phases[i] = m.measure(span)
	}
	return phases, m.err
}

// replayer replays a history.
type replayer struct {
	*State
	records   []history.Record
	prices    map[string]aws.InstanceType
	available map[string]int
	createdAt map[types.UID]time.Time
	// named has the last pod of each name, since a request gives no UID.
	named map[history.Ref]pod

	// The rest is about the phase at hand.
	atOnce      int
	removed     []machine
	expired     map[types.UID]bool
	workloads   map[string]*Workload
	removedPods map[types.UID]bool
}

func (m *replayer) begin(span Span) {
	m.atOnce, m.removed, m.expired, m.removedPods, m.workloads = 0, nil, map[types.UID]bool{}, map[types.UID]bool{}, map[string]*Workload{}
	for name, replicas := range span.Replicas {
		m.workloads[name] = &Workload{Name: name, Replicas: replicas, Lowest: min(m.available[name], replicas)}
	}
}

func (m *replayer) measure(span Span) Phase {
	m.begin(Span{})
	m.replayUntil(span.From)
	m.begin(span)
	ran, began := lo.Assign(m.available), lo.Keys(m.machines)
	phase := Phase{Before: m.fleet(m.prices), Seconds: seconds(span.To.Sub(span.From)), Unsettled: span.Unsettled, Endless: span.Endless}
	for _, stall := range span.Stalls {
		m.replayUntil(stall)
		blocked, _ := m.blockedNodes(span.Goal)
		phase.Blocked = append(phase.Blocked, lo.Filter(blocked, func(h BlockedNode, _ int) bool { return h.Until != "" })...)
	}
	m.replayUntil(span.To)
	blocked, unexplained := m.blockedNodes(span.Goal)
	if span.Unsettled == "" {
		phase.Blocked = lo.Uniq(slices.Concat(phase.Blocked, blocked, lo.Map(unexplained, func(stuck machine, _ int) BlockedNode { return m.blockedWithoutCause(stuck) })))
	}
	phase.After, phase.AtOnce, phase.Unready = m.fleet(m.prices), m.atOnce, m.Unready()
	phase.Stayed = lo.CountBy(began, func(uid types.UID) bool { return m.machines[uid].node != "" && !m.machines[uid].deleting })
	phase.Removed = lo.Map(m.removed, func(gone machine, _ int) Removal { return m.removal(gone) })
	phase.Workloads = m.conclude(span.To, ran)
	return phase
}

func (m *replayer) blockedWithoutCause(stuck machine) BlockedNode {
	lastEvent := m.lastEvent[eventKey{stuck.ref.UID, "DisruptionBlocked"}]
	return BlockedNode{
		Node: stuck.ref.Name, Pool: stuck.Pool, From: lo.Ternary(stuck.deleting, Draining, Replacement),
		Blocker: Blocker{ByOther, cmp.Or(lastEvent, "no cause that plumbline can see; karpenter.log may tell")},
	}
}

func (m *replayer) replayUntil(end time.Time) {
	for ; len(m.records) > 0 && !m.records[0].Time.After(end); m.records = m.records[1:] {
		switch record := m.records[0]; {
		case record.Request != nil:
			m.request(record.Request)
		case record.Change == nil:
		case record.Change.Ref.Kind == "Pod":
			m.podChange(record)
		case record.Change.Ref.Kind == "NodeClaim", record.Change.Ref.Kind == "Node":
			m.machineChange(record)
		default:
			m.apply(record.Change)
		}
	}
}

func (m *replayer) podChange(record history.Record) {
	uid := record.Change.Ref.UID
	before, existed := m.pods[uid]
	m.apply(record.Change)
	after, exists := m.pods[uid]
	name := cmp.Or(after.workload, before.workload)
	if exists && !existed {
		m.createdAt[uid], m.named[history.Ref{Kind: "Pod", Namespace: after.ref.Namespace, Name: after.ref.Name}] = record.Time, after
	}
	m.available[name] += lo.Ternary(after.available(), 1, 0) - lo.Ternary(before.available(), 1, 0)
	if w := m.workloads[name]; w != nil {
		w.Lowest = min(w.Lowest, m.available[name])
		if existed && before.pending() && (!exists || !after.pending()) {
			w.LongestPending = max(w.LongestPending, seconds(record.Time.Sub(m.createdAt[uid])))
		}
	}
}

func (m *replayer) machineChange(record history.Record) {
	uid := record.Change.Ref.UID
	before, existed := m.machines[uid]
	m.apply(record.Change)
	if after, exists := m.machines[uid]; existed && !before.deleting && (after.deleting || !exists) {
		gone := lo.Ternary(exists, after, before)
		m.removed, m.expired[uid] = append(m.removed, gone), !gone.expires.IsZero() && !gone.expires.After(record.Time)
	}
	m.atOnce = max(m.atOnce, lo.CountBy(lo.Values(m.machines), func(each machine) bool { return each.initialized && !each.ended && m.leaving(each) }))
}

// request counts a pod once, by the first request that ended it.
func (m *replayer) request(request *history.Request) {
	name := request.Object
	name.UID = ""
	target := m.named[name]
	w := m.workloads[target.workload]
	if w == nil || request.User != history.KarpenterUser || request.Code >= http.StatusMultipleChoices || request.DryRun || m.removedPods[target.ref.UID] {
		return
	}
	switch {
	case request.Subresource == "eviction":
		w.Evicted++
	case request.Verb == "delete":
		w.Deleted++
	default:
		return
	}
	m.removedPods[target.ref.UID] = true
}

func (m *replayer) removal(gone machine) Removal {
	removal := Removal{Node: gone.ref.Name, Offering: gone.Offering, Reason: reasonIn(m.lastEvent[eventKey{gone.ref.UID, "DisruptionTerminating"}])}
	switch {
	case removal.Reason == Drifted:
		removal.Cause = gone.driftedBy
	case removal.Reason != "":
	case m.expired[gone.ref.UID]:
		removal.Reason = Expired
	case !gone.initialized:
		removal.Reason = NeverStarted
	default:
		removal.Reason = Unknown
	}
	return removal
}

// conclude takes how many pods of each workload were available when the phase began.
func (m *replayer) conclude(end time.Time, ran map[string]int) (workloads []Workload) {
	for _, p := range m.pods {
		if w := m.workloads[p.workload]; w != nil && p.pending() {
			w.Pending++
			w.LongestPending, w.Why = max(w.LongestPending, seconds(end.Sub(m.createdAt[p.ref.UID]))), max(w.Why, m.lastEvent[eventKey{p.ref.UID, "FailedScheduling"}])
		}
	}
	for _, planned := range m.plan.Workloads {
		w := m.workloads[planned.Object.Object]
		if w == nil || planned.Sort == plan.Daemon {
			continue
		}
		w.Ready = m.available[w.Name]
		switch {
		case ran[w.Name] == 0:
		case m.failed[w.Name]:
			w.Lost = "its Job has failed"
		case planned.Sort == plan.Bare && w.Ready == 0:
			w.Lost = "it has no owner to make it again"
		}
		workloads = append(workloads, *w)
	}
	return workloads
}

func seconds(d time.Duration) float64 { return d.Round(100 * time.Millisecond).Seconds() }
