package invariant

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plumbline/plumbline/e2e/history"
)

const (
	// planAnnounced is how soon after a NodeClaim's creation the nominations of its own pods come. The next batch is at least a second later.
	planAnnounced = 500 * time.Millisecond
	// schedulerRetries outlasts kube-scheduler's longest back-off.
	schedulerRetries = 12 * time.Second
)

// plans follows the pods that wait for a node, and leaves it to kube-scheduler to say whether they fit the one that Karpenter made for them.
type plans struct {
	waiting    sets.Set[*pod]
	lookedAtAt time.Time
	// replannedAt is when a pod last went, or was bound elsewhere than planned. That may rightly keep out one with a spread or an affinity.
	replannedAt      position
	daemonsChangedAt time.Time
	refusedAsInvalid sets.Set[string]
}

func newPlans() plans { return plans{waiting: sets.New[*pod](), refusedAsInvalid: sets.New[string]()} }

// wait is a pod's time without a node.
type wait struct {
	createdAt, waitingSince time.Time
	// refusal is kube-scheduler's latest word.
	refusal   string
	refusedAt position
	// plan is the NodeClaim that was made for the pod, and turnedAway when kube-scheduler first refused it with that node open.
	plan       *machine
	turnedAway position
	stuck      bool
}

// landing is a node as a place for its pods.
type landing struct {
	// openAt is since when only its NodeClaim's own taints have kept pods off it, and 0 while more does.
	openAt        position
	initializedAt time.Time
	// taken says that a pod that was not in its plan has landed on it.
	taken bool
}

var (
	nominatedClaim = regexp.MustCompile(`nodeclaim/([^\s,]+)`)
	byOtherPods    = regexp.MustCompile(`affinity rules|topology spread`)
)

func (r *run) noteNomination(change *history.Change) {
	p := r.podsByUID[change.About]
	if p == nil || !p.boundAt.IsZero() || change.Gone() {
		return
	}
	event := decode[eventObject](change)
	if name := nominatedClaim.FindStringSubmatch(event.Message); name != nil && event.Reason == "Nominated" {
		if m := r.live[name[1]]; m != nil && r.now.Sub(r.launchedAt[m.ref.UID]) < planAnnounced && p.turnedAway == 0 {
			p.plan = m
		}
	}
}

func (r *run) followLanding(m *machine) {
	foreign := func(taint corev1.Taint) bool {
		return !slices.ContainsFunc(m.claim.Spec.Taints, func(own corev1.Taint) bool { return own.MatchTaint(&taint) })
	}
	if m.gone || !m.node.ready() || m.leaving() || m.node.Spec.Unschedulable || slices.ContainsFunc(m.node.Spec.Taints, foreign) {
		m.openAt = 0
	} else if m.openAt == 0 {
		m.openAt = r.at
	}
}

func (r *run) followScheduling(p *pod, object *podObject) {
	if phase := object.Status.Phase; p.endedAt.IsZero() && (phase == corev1.PodSucceeded || phase == corev1.PodFailed) {
		p.endedAt = r.now
	}
	if object.Spec.NodeName != "" && p.boundAt.IsZero() {
		p.boundAt = r.now
		r.noteBinding(p)
	}
	scheduled := object.Status.Conditions.get(string(corev1.PodScheduled))
	if scheduled.Reason != corev1.PodReasonUnschedulable || !p.boundAt.IsZero() || !p.endedAt.IsZero() || p.daemon ||
		object.Status.NominatedNodeName != "" || object.Metadata.deleting() || p.change.Gone() {
		r.waiting.Delete(p)
		return
	}
	if !r.waiting.Has(p) {
		r.waiting.Insert(p)
		p.waitingSince = r.now
	}
	if scheduled.Message != p.refusal {
		p.refusal, p.refusedAt = scheduled.Message, r.at
		if m := p.plan; m != nil && m.openAt != 0 && p.turnedAway < m.openAt {
			p.turnedAway = r.at
		}
	}
}

func (r *run) noteBinding(p *pod) {
	m := p.machine
	if p.daemon || m != nil && m == p.plan {
		return
	}
	// A node that was launched for the pod a second time shows that Karpenter too has given up on the first.
	if m != nil && p.turnedAway != 0 && m.created > p.turnedAway && r.planHasFailed(p) {
		launched := r.record(m.created).Time
		if first := p.plan.initializedAt; first.Before(launched) && launched.Sub(r.record(p.turnedAway).Time) > r.lag-minVirtualLag {
			r.reportFailedPlan(p, "it went to the later "+m.ref.String())
		}
	}
	r.replannedAt = r.at
	if m != nil {
		m.taken = true
	}
}

// judgePlan is for a pod that still waits.
func (r *run) judgePlan(p *pod) {
	if p.turnedAway != 0 && r.planHasFailed(p) && lo.Latest(r.record(p.turnedAway).Time, p.plan.initializedAt).Add(schedulerRetries).Before(r.horizon) {
		r.reportFailedPlan(p, "it was still pending")
	}
}

// planHasFailed reports whether nothing but the plan explains why a pod was turned away.
func (r *run) planHasFailed(p *pod) bool {
	m := p.plan
	if r.partial || m.openAt == 0 || m.openAt > p.turnedAway || m.initializedAt.IsZero() || m.taken {
		return false
	}
	// Karpenter waits a second for more pods, so it knows of a DaemonSet that is older than the pod.
	daemonsKnown := !r.daemonsChangedAt.After(p.createdAt) || r.daemonsChangedAt.Add(r.lag).Before(r.launchedAt[m.ref.UID])
	if !daemonsKnown || r.disturbedAt.After(r.record(m.openAt).Time) {
		return false
	}
	return !byOtherPods.MatchString(p.refusal) || r.replannedAt < m.created && lo.EveryBy(lo.Values(r.live), func(other *machine) bool { return other.openAt != 0 && other.openAt < p.refusedAt })
}

func (r *run) reportFailedPlan(p *pod, outcome string) {
	r.report(p.turnedAway, Scheduled, p.ref, fmt.Sprintf("to fit the node of %s, which Karpenter launched for it", p.plan.ref),
		fmt.Sprintf("with that node ready and holding only what was planned, kube-scheduler said %q, and %s", p.refusal, outcome))
	p.plan, p.turnedAway = nil, 0
}

// judgeWaitingPods looks, once a second, at the state that has held until this record.
func (r *run) judgeWaitingPods() {
	if len(r.waiting) == 0 || r.now.Sub(r.lookedAtAt) < time.Second {
		return
	}
	r.lookedAtAt = r.now
	for p := range r.waiting {
		r.judgePlan(p)
		r.judgeProgress(p)
	}
}
