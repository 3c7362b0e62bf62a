package invariant

import (
	"fmt"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
)

const (
	// A pod may get a node, see it replaced for drift, and see that one consolidated.
	launchesPerCause = 3
	spareLaunches    = 5
	// spareFailures lets a provider find out which of its offerings have run out.
	spareFailures = 20
	// backOff is the pause that ends a run of failed launches.
	backOff = time.Minute
	// latePods may land on a node whose drain has begun, for instance because they name it.
	latePods = 3
)

// churn weighs Karpenter's launches against their causes, in a period in which nobody else has changed anything.
type churn struct {
	// livePods counts those that exist, but for daemons.
	livePods int
	// causes counts the pods and NodeClaims that the period began with, and the new pods and lost nodes since.
	causes           int
	launched, failed int
	lastFailure      time.Time
	churnReported    bool
	// podsMade and claimsDeleted count from the start, and lastClaimDeleted is the time of the latest.
	podsMade, claimsDeleted int
	lastClaimDeleted        time.Time
	relaunches              []relaunch
}

// drain is a node's end, or its reboot.
type drain struct {
	drainBegan time.Time
	// lateEvictions counts the evictions of pods that were bound after that.
	lateEvictions int
	// lost says that it was not Karpenter's choice, or was forced on it by time or a fault.
	deletionCounted, lost, rebooted bool
}

func (r *run) beginPeriod() { r.causes, r.launched, r.failed = r.livePods+len(r.live), 0, 0 }

func (r *run) noteDemand(p *pod) {
	if p.createdAt = r.now; !p.daemon {
		r.livePods, r.podsMade, r.causes = r.livePods+1, r.podsMade+1, r.causes+1
	}
}

func (r *run) notePodGone(p *pod) {
	if !p.daemon {
		r.livePods, r.replannedAt = r.livePods-1, r.at
	}
}

// allowedLaunches adds what static NodePools and CapacityBuffers ask for.
func (r *run) allowedLaunches() int {
	causes := r.causes
	for _, p := range r.pools {
		causes += int(lo.FromPtr(p.replicas))
	}
	if r.kinds.Has("CapacityBuffer") {
		causes += lo.SumBy(existingOf[bufferObject](r, "CapacityBuffer"), func(b *bufferObject) int { return b.Status.Replicas })
	}
	return launchesPerCause*max(causes, 0) + spareLaunches
}

func (r *run) countLaunch(m *machine) {
	if !r.madeByKarpenter(m) || r.partial {
		return
	}
	r.noteRelaunch(m)
	if r.disturbedAt.After(r.now) {
		r.beginPeriod()
	}
	if r.launched++; r.launched > r.allowedLaunches() {
		r.reportChurn(m, fmt.Sprintf("it had made %d, where the pods and nodes call for at most %d", r.launched, r.allowedLaunches()))
	}
}

func (r *run) reportChurn(m *machine, observed string) {
	if !r.churnReported {
		r.churnReported = true
		kind := lo.Ternary(m.pool.replicas == nil, "NodePool ", "the static NodePool ")
		r.reportSentence(r.at, BoundedLaunches, m.ref, "Karpenter to stop making NodeClaims for "+kind+m.pool.name+" while nothing else changes", observed)
	}
}

func (r *run) followDrain(m *machine) {
	deleted := m.gone || m.claim.Metadata.deleting()
	m.rebooted = m.rebooted || m.claim.Status.Conditions.isTrue(rebooting)
	if m.drainBegan.IsZero() && (deleted || m.node != nil && m.node.Metadata.deleting()) {
		m.drainBegan = r.now
	}
	if !deleted || m.deletionCounted {
		return
	}
	m.deletionCounted, r.claimsDeleted, r.lastClaimDeleted = true, r.claimsDeleted+1, r.now
	switch d := m.lastDisruption; {
	case m.claim.Status.ProviderID == "":
		r.countFailure(m)
	case d == nil || d.cancelledAfter != 0 || d.reboot || d.mayBe(unhealthy) || d.drainedForAnotherCause:
		// The node was lost, so it and its pods need a new place.
		m.lost = true
		r.causes++
	}
}

func (r *run) countFailure(m *machine) {
	r.noteFailedLaunch(m)
	if r.now.Sub(r.lastFailure) > backOff {
		r.failed = 0
	}
	r.launched, r.failed, r.lastFailure = max(r.launched-1, 0), r.failed+1, r.now
	if r.failed > r.allowedLaunches()+spareFailures && !r.partial {
		r.reportChurn(m, fmt.Sprintf("%d in a row had failed to launch, with no back-off", r.failed))
	}
}

// judgeNeedForEviction wants Karpenter to evict only to empty a node that is to go or reboot, and not to evict the same pods from it over and over.
func (r *run) judgeNeedForEviction(p *pod) {
	m, at := p.machine, r.removals[nameOf(p.ref)]
	if m == nil || at == 0 || r.record(at).Request.User != history.KarpenterUser {
		return
	}
	// The successor of a pod that Karpenter chose to move is no cause for a launch.
	if !p.daemon && !m.lost {
		r.causes--
	}
	switch {
	case m.drainBegan.IsZero() && !m.rebooted:
		r.report(r.at, BoundedEvictions, p.ref, "to be evicted by Karpenter only from a node that is being deleted or rebooted", fmt.Sprintf("%s was neither", m.ref))
	case !m.drainBegan.IsZero() && p.boundAt.After(m.drainBegan.Add(r.lag)):
		if m.lateEvictions++; m.lateEvictions == latePods+1 {
			r.report(r.at, BoundedEvictions, m.ref, "to be drained of its pods once", fmt.Sprintf("Karpenter had evicted %d that came to it after its drain began", m.lateEvictions))
		}
	}
}
