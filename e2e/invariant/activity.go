package invariant

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// activity follows when things last changed, for the rules that judge a cluster at rest or weigh Karpenter's work against its causes.
type activity struct {
	// disturbedAt is the last change that was neither Karpenter's nor Kubernetes' own: a person's write, a restart, or the end of a fault.
	disturbedAt time.Time
	// fleetChangedAt is the latest changedAt of any NodePool.
	fleetChangedAt time.Time
	stopped        bool
	settings       map[string]string
	// existing has the latest version of each object but Events, and goneAt when the last of each name went.
	existing map[history.Ref]*history.Change
	goneAt   map[history.Ref]time.Time
	// kinds are those of which there ever was an object.
	kinds sets.Set[string]
	// changes counts the versions of all objects but Events.
	changes int
}

func newActivity(start time.Time) activity {
	return activity{disturbedAt: start, fleetChangedAt: start, existing: map[history.Ref]*history.Change{}, goneAt: map[history.Ref]time.Time{}, kinds: sets.New[string]()}
}

func withoutUID(ref history.Ref) history.Ref {
	ref.UID = ""
	return ref
}

func (r *run) noteExistence(change *history.Change) {
	name := withoutUID(change.Ref)
	r.changes++
	r.kinds.Insert(name.Kind)
	if change.Gone() {
		r.goneAt[name] = r.now
		delete(r.existing, name)
	} else {
		r.existing[name] = change
		delete(r.goneAt, name)
	}
}

// existingOf decodes the objects of one kind whole, in the order of their names.
func existingOf[T any](r *run, kind string) []*T {
	changes := lo.Filter(lo.Values(r.existing), func(change *history.Change, _ int) bool { return change.Ref.Kind == kind })
	slices.SortFunc(changes, func(a, b *history.Change) int { return cmp.Compare(a.Ref.Name, b.Ref.Name) })
	return lo.Map(changes, func(change *history.Change, _ int) *T { return decode[T](change) })
}

func (r *run) disturb(until time.Time) {
	r.disturbedAt = lo.Latest(r.disturbedAt, until)
	r.beginPeriod()
}

func (r *run) noteRequester(request *history.Request) {
	automatic := slices.Contains([]string{history.KarpenterUser, history.CloudUser, "kwok"}, request.User) || strings.HasPrefix(request.User, "system:")
	if !automatic && !request.DryRun && request.Code < http.StatusMultipleChoices {
		r.disturb(request.Answered)
	}
}

func (r *run) noteRestart(controller *history.Controller) {
	r.stopped, r.settings, r.scrapes = !controller.Running, controller.Settings, scrapes{}
	r.disturb(r.now)
	r.fleetChangedAt = lo.Latest(r.fleetChangedAt, r.now)
}

// noteFault allows as long again for Karpenter's back-off, which doubles.
func (r *run) noteFault(fault *history.Fault) {
	if !fault.Stale {
		r.interruptions = append(r.interruptions, interruption{r.at, fault.Until})
	}
	over := fault.Until.Add(fault.Until.Sub(r.now))
	r.disturb(over)
	r.fleetChangedAt = lo.Latest(r.fleetChangedAt, over)
}

// otherChanged takes a change of a NodeClass or NodeOverlay for news to Karpenter, whoever made it.
func (r *run) otherChanged(change *history.Change) {
	if kind := change.Ref.Kind; strings.HasSuffix(kind, "NodeClass") || kind == "NodeOverlay" {
		r.disturbedAt = lo.Latest(r.disturbedAt, r.now)
	}
	if before := r.existing[withoutUID(change.Ref)]; change.Ref.Kind == "DaemonSet" && (before == nil || before.Common().Generation != change.Common().Generation) {
		r.daemonsChangedAt = r.now
	}
}

func (r *run) touch(p *pool) {
	p.changedAt, r.fleetChangedAt = r.now, lo.Latest(r.fleetChangedAt, r.now)
}

func (r *run) notePoolState(p *pool, change *history.Change, object *poolObject) {
	isReady := object.Status.Conditions.isTrue(ready)
	if p.generation != object.Metadata.Generation || p.ready != isReady || change.Gone() {
		r.touch(p)
	}
	if p.change == nil {
		p.deletedAt = time.Time{}
	}
	if p.deletedAt.IsZero() && (change.Gone() || object.Metadata.deleting()) {
		p.deletedAt = r.now
	}
	p.change, p.ready = lo.Ternary(change.Gone(), nil, change), isReady
}

func (r *run) noteClaimState(m *machine, before *claimObject) {
	type state struct {
		providerID                       string
		deleting, initialized, disrupted bool
	}
	stateOf := func(claim *claimObject) state {
		cs := claim.Status.Conditions
		return state{claim.Status.ProviderID, claim.Metadata.deleting(), cs.isTrue(karpv1.ConditionTypeInitialized), cs.isTrue(karpv1.ConditionTypeDisruptionReason)}
	}
	was, is := stateOf(before), stateOf(m.claim)
	if m.created == r.at || m.gone || was != is {
		r.touch(m.pool)
	}
	if m.created == r.at {
		r.judgePoolOf(m)
		r.countLaunch(m)
	}
	if was.providerID == "" && is.providerID != "" {
		r.judgeFit(m)
	}
	if is.initialized && !was.initialized {
		m.initializedAt = r.now
		r.noteOffering(m)
	}
	r.followDrain(m)
	r.followLanding(m)
}

// noteNodeState takes nil for a Node that does not exist, and for the machine of one that has none.
func (r *run) noteNodeState(before, node *nodeObject, m *machine) {
	same := before != nil && node != nil && before.ready() == node.ready() && before.Metadata.deleting() == node.Metadata.deleting() &&
		before.Spec.Unschedulable == node.Spec.Unschedulable && len(before.Spec.Taints) == len(node.Spec.Taints) && maps.Equal(before.Metadata.Labels, node.Metadata.Labels)
	if same {
		return
	}
	if m == nil {
		r.touch(r.pool(""))
		return
	}
	r.touch(m.pool)
	r.followDrain(m)
	r.followLanding(m)
}

// machinesOf returns those that exist.
func (r *run) machinesOf(p *pool) []*machine {
	return lo.Filter(lo.Values(r.live), func(m *machine, _ int) bool { return m.pool == p })
}

// unlaunched returns a NodeClaim that has no instance yet, if there is one. While there is, Karpenter takes its own state for incomplete, and waits.
func (r *run) unlaunched() *machine {
	found := lo.Filter(lo.Values(r.live), func(m *machine, _ int) bool { return m.claim.Status.ProviderID == "" })
	return lo.MinBy(found, func(a, b *machine) bool { return a.created < b.created })
}
