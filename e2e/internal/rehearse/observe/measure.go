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
	// Plan is the one that is applied by its end.
	Plan     *plan.Plan
	From, To time.Time
	// Running says that it lasted for a set time and not until it had settled, with these Scalings.
	Running  bool
	Scalings []plan.Scaling
	// Stalls are when blocked drains were seen, before their grace periods ended.
	Stalls    []time.Time
	Unsettled string
	Endless   bool
}

// Measure returns a phase for each span. The spans must follow each other.
func Measure(h *history.History, stock plan.Stock, spans []Span) ([]Phase, error) {
	m := newReplayer(h, stock, spans[0].Plan)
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
	// doomed are the NodeClaims that were exported as they were being deleted.
	doomed map[string]bool
	// named has the last pod of each name, since a request gives no UID.
	named map[history.Ref]pod

	// The rest is about the phase at hand.
	atOnce      int
	removed     []machine
	expired     map[types.UID]bool
	workloads   map[string]*Workload
	removedPods map[types.UID]bool
	// lastPods are those that were their workload's last available one when they went.
	lastPods []pod
	// lastGone is when a node last went.
	lastGone time.Time
	course   course
}

func newReplayer(h *history.History, stock plan.Stock, p *plan.Plan) *replayer {
	return &replayer{
		State: NewState(p), records: h.Records(), prices: lo.KeyBy(stock.Catalogue, func(t aws.InstanceType) string { return t.Name }),
		doomed:    lo.SliceToMap(stock.Claims, func(c plan.Claim) (string, bool) { return c.Name, c.Exported.Deleting }),
		available: map[string]int{}, createdAt: map[types.UID]time.Time{}, named: map[history.Ref]pod{},
	}
}

func (m *replayer) begin(span Span) {
	m.atOnce, m.removed, m.expired, m.removedPods, m.workloads = 0, nil, map[types.UID]bool{}, map[types.UID]bool{}, map[string]*Workload{}
	m.lastPods, m.lastGone, m.course = nil, span.From, course{from: span.From, wanted: lo.Assign(span.Replicas), scalings: span.Scalings}
	for name, replicas := range span.Replicas {
		m.workloads[name] = &Workload{Name: name, Replicas: replicas, Lowest: min(m.available[name], replicas)}
	}
}

func (m *replayer) measure(span Span) Phase {
	m.begin(Span{})
	m.replayUntil(span.From)
	changed := span.Plan != m.plan
	m.Follow(span.Plan)
	m.passing = m.passing && !span.Running
	m.begin(span)
	m.noteFleet(span.From)
	ran, began := lo.Assign(m.available), lo.Keys(lo.PickBy(m.machines, func(_ types.UID, each machine) bool { return m.lasts(each) }))
	phase := Phase{Before: m.fleet(m.prices), Seconds: seconds(span.To.Sub(span.From)), Unsettled: span.Unsettled, Endless: span.Endless}
	for _, stall := range span.Stalls {
		m.replayUntil(stall)
		blocked, _ := m.blockedNodes(span.Goal, stall)
		phase.Blocked = append(phase.Blocked, lo.Filter(blocked, func(h BlockedNode, _ int) bool { return h.Until != "" })...)
	}
	m.replayUntil(span.To)
	blocked, unexplained := m.blockedNodes(span.Goal, span.To)
	if span.Unsettled == "" && !span.Running {
		phase.Blocked = lo.Uniq(slices.Concat(phase.Blocked, blocked, lo.Map(unexplained, func(stuck machine, _ int) BlockedNode { return m.blockedWithoutCause(stuck) })))
	}
	phase.After, phase.AtOnce, phase.Unready = m.fleet(m.prices), m.atOnce, m.Unready()
	phase.Stayed = lo.CountBy(began, func(uid types.UID) bool { return m.machines[uid].node != "" && !m.machines[uid].deleting })
	phase.Removed = lo.Map(m.removed, func(gone machine, _ int) Removal { return m.removal(gone) })
	phase.Workloads, phase.Took = m.conclude(span, ran, changed), seconds(m.lastGone.Sub(span.From))
	m.noteFleet(span.To)
	phase.Spent, phase.Assumed, phase.Samples = lo.MapValues(m.course.spent, func(dollars float64, _ string) float64 { return rounded(dollars) }), m.course.assumed, thinned(m.course.samples)
	return phase
}

func (m *replayer) blockedWithoutCause(stuck machine) BlockedNode {
	lastEvent := cmp.Or(m.lastEvent[eventKey{stuck.ref.UID, nominated}], m.lastEvent[eventKey{stuck.ref.UID, "DisruptionBlocked"}])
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
	used := len(m.used)
	m.apply(record.Change)
	if m.passing && len(m.used) > used {
		m.noteFleet(record.Time)
	}
	after, exists := m.pods[uid]
	name := cmp.Or(after.workload, before.workload)
	if exists && !existed {
		m.createdAt[uid], m.named[history.Ref{Kind: "Pod", Namespace: after.ref.Namespace, Name: after.ref.Name}] = record.Time, after
	}
	m.available[name] += lo.Ternary(after.available(), 1, 0) - lo.Ternary(before.available(), 1, 0)
	if before.available() != after.available() {
		m.course.note(record.Time, m.available)
	}
	if w := m.workloads[name]; w != nil {
		w.Lowest = min(w.Lowest, m.available[name])
		if before.available() && m.available[name] == 0 && !before.brief {
			m.lastPods = append(m.lastPods, before)
		}
		if existed && before.pending() && (!exists || !after.pending()) {
			w.LongestPending = max(w.LongestPending, seconds(record.Time.Sub(m.createdAt[uid])))
		}
	}
}

func (m *replayer) machineChange(record history.Record) {
	uid := record.Change.Ref.UID
	before, existed := m.machines[uid]
	m.apply(record.Change)
	after, exists := m.machines[uid]
	if before.Offering != after.Offering {
		m.noteFleet(record.Time)
	}
	if existed && !exists && m.lasts(before) {
		m.lastGone = record.Time
	}
	if existed && !before.deleting && (after.deleting || !exists) && m.lasts(before) {
		gone := lo.Ternary(exists, after, before)
		m.removed, m.expired[uid] = append(m.removed, gone), !gone.expires.IsZero() && !gone.expires.After(record.Time)
	}
	m.atOnce = max(m.atOnce, lo.CountBy(lo.Values(m.machines), func(each machine) bool { return each.initialized && !each.ended && m.lasts(each) && m.leaving(each) }))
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
	case m.doomed[gone.ref.Name] || m.plan.Pool(gone.Pool) == nil:
		removal.Reason = Deleted
	case !gone.initialized:
		removal.Reason = NeverStarted
	default:
		removal.Reason = Unknown
	}
	return removal
}

// conclude takes how many pods of each workload were available when the phase began, and whether it applied other manifests.
func (m *replayer) conclude(span Span, ran map[string]int, changed bool) (workloads []Workload) {
	for _, p := range m.pods {
		why := m.lastEvent[eventKey{p.ref.UID, "FailedScheduling"}]
		// Where the phase did not wait for a pod, it counts only if Karpenter has given up on it.
		if w := m.workloads[p.workload]; w != nil && p.pending() && (why != "" || !p.brief && !span.Running) {
			w.Pending++
			w.LongestPending, w.Why = max(w.LongestPending, seconds(span.To.Sub(m.createdAt[p.ref.UID]))), max(w.Why, why)
		}
	}
	for _, p := range m.lastPods {
		m.workloads[p.workload].Outages += lo.Ternary(m.removedPods[p.ref.UID] || changed && span.Replicas[p.workload] > 0, 1, 0)
	}
	for _, planned := range m.plan.Workloads {
		w := m.workloads[planned.Object.Object]
		if w == nil || planned.Sort == plan.Daemon {
			continue
		}
		w.Ready, w.Replicas = m.available[w.Name], max(w.Replicas, m.course.wanted[w.Name])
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
