package trial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/kwok/stages"
)

const (
	lookInterval = time.Second
	longestLook  = 5 * time.Second
	// validation is longer than Karpenter waits before it acts on a decision.
	validation       = 20 * time.Second
	progressInterval = time.Minute
	// patience is how long a quiet cluster may show pending changes. It outlasts the two minutes for which Karpenter repeats no event.
	patience = 130 * time.Second
	// endlessTurnovers is how often a fleet may be replaced in one phase. A drift and the consolidation after it take up to two.
	endlessTurnovers = 3
)

// watch is the wait for one phase to end.
type watch struct {
	*trial
	changes    int
	quietSince time.Time
	// nudged says that Karpenter has been made to look again, and passesDue is the count at which it has.
	nudged    bool
	passesDue float64
	// waited has the timers that have run out with nothing to show for it, and skipped the time that was not waited for.
	waited  map[string]bool
	skipped time.Duration
}

func (t *trial) newWatch() *watch {
	return &watch{trial: t, quietSince: t.Clock.Now(), waited: map[string]bool{}}
}

// patience also allows for the slowest start of a node and a pod.
func (t *trial) patience() time.Duration {
	slowest := lo.Max(lo.Map(t.plan.Workloads, func(w *plan.Workload, _ int) time.Duration { return w.ReadyAfter }))
	return patience + t.plan.Timing.Boot + t.plan.Timing.Taints + slowest
}

// settle returns once the timers have run out in a quiet cluster, and a whole disruption pass has then found nothing to do.
func (t *trial) settle(ctx context.Context, span *observe.Span) error {
	w := t.newWatch()
	// A node that was nominated for a pod is left alone for two batches.
	calm := max(2*settings.BatchMax(t.settings), validation) + lookInterval
	removed, peak := t.state.Removals, 0
	for reported := time.Now(); t.Clock.Since(span.From)-w.skipped < t.Timeout; {
		if err := w.look(ctx, min(max(t.Clock.Since(w.quietSince)/4, lookInterval), longestLook)); err != nil {
			return err
		}
		if t.over != nil && t.over() {
			if _, err := w.sync(ctx); err != nil || t.over() {
				return err
			}
		}
		nodes, pods := t.state.Size()
		if peak = max(peak, nodes); t.state.Removals-removed > endlessTurnovers*(peak+2) {
			span.Endless = true
			break
		}
		if time.Since(reported) > progressInterval {
			reported = time.Now()
			t.Progress(fmt.Sprintf("nodes %d, pods %d: %s", nodes, pods, cmp.Or(t.pendingChange(), "waiting for Karpenter's next pass")))
		}
		if quiet := t.Clock.Since(w.quietSince); quiet < calm || quiet < t.patience() && t.pendingChange() != "" {
			continue
		}
		if done, err := w.conclude(ctx, span); done || err != nil {
			return err
		}
	}
	span.Unsettled = cmp.Or(t.pendingChange(), "Karpenter is still at work")
	if span.Endless {
		span.Unsettled = fmt.Sprintf("Karpenter keeps replacing nodes: %d have gone from a fleet of at most %d", t.state.Removals-removed, peak)
	}
	_, err := t.Recorder.Sync(ctx)
	return err
}

func (t *trial) pendingChange() string { return t.state.PendingChange(t.goal, t.Clock.Now()) }

// conclude takes the next step in a cluster that is quiet.
func (w *watch) conclude(ctx context.Context, span *observe.Span) (done bool, _ error) {
	if passed, err := w.hasPassed(ctx); !passed || err != nil {
		return false, err
	}
	if changed, err := w.sync(ctx); changed || err != nil {
		return false, err
	}
	if w.plan.Snapshot {
		return true, nil
	}
	now := w.Clock.Now()
	blocked := w.state.AwaitingGrace(w.goal, now)
	timers := lo.OmitByKeys(w.state.Timers(w.goal, now, span.From.Add(horizon)), lo.Keys(w.waited))
	if len(blocked) > 0 {
		span.Stalls = append(span.Stalls, now)
	}
	defer w.restart()
	switch next := lo.MinBy(lo.Entries(timers), func(a, b lo.Entry[string, time.Time]) bool { return a.Value.Before(b.Value) }); {
	case next.Key != "" && (w.Clock != nil || next.Value.Sub(now) < patience):
		w.waited[next.Key] = true
		return false, w.waitFor(ctx, next.Key, next.Value)
	case len(blocked) > 0:
		return false, w.endGrace(ctx, blocked)
	}
	return true, nil
}

// hasPassed reports whether a disruption pass has begun and ended since the nudge, which it gives first.
func (w *watch) hasPassed(ctx context.Context) (bool, error) {
	if !w.nudged {
		w.nudged = true
		return false, w.nudge(ctx)
	}
	scrape, err := w.Cluster.KarpenterMetrics(ctx)
	if err != nil {
		return false, err
	}
	// Single-node consolidation is the last method of a pass.
	passes, passesErr := metrics.Select(scrape, "karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count", map[string]string{"consolidation_type": "single"})
	active, activeErr := metrics.Select(scrape, "controller_runtime_active_workers", map[string]string{"controller": "disruption"})
	if w.passesDue == 0 {
		w.passesDue = passes.Sum() + active.Sum() + 1
	}
	// A pass that has decided something counts before it acts.
	return passes.Sum() >= w.passesDue && active.Sum() == 0, errors.Join(passesErr, activeErr)
}

// nudge replaces the five minutes after which Karpenter reconsiders a cluster that it has found consolidated. The end of any pod does the same.
func (t *trial) nudge(ctx context.Context) error {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: plan.Namespace, GenerateName: "nudge-"},
		Spec:       corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "plumbline.test/never"}}, Containers: []corev1.Container{{Name: "app", Image: stages.Image}}},
	}
	if err := t.API.Create(ctx, pod); err != nil {
		return err
	}
	return t.API.Delete(ctx, pod)
}

func (w *watch) restart() {
	w.changes, w.quietSince, w.nudged, w.passesDue = w.state.Changes, w.Clock.Now(), false, 0
}

// look waits a moment, and takes in what has been recorded.
func (w *watch) look(ctx context.Context, after time.Duration) error {
	if err := w.Clock.Sleep(ctx, after); err != nil {
		return err
	}
	_, err := w.takeIn(ctx)
	return err
}

// sync is [watch.takeIn] for all that has happened until now.
func (w *watch) sync(ctx context.Context) (changed bool, _ error) {
	if _, err := w.Recorder.Sync(ctx); err != nil {
		return false, err
	}
	return w.takeIn(ctx)
}

func (w *watch) takeIn(ctx context.Context) (changed bool, err error) {
	waitErr := w.Recorder.Wait(ctx, func(h *history.History) bool {
		err = w.state.CatchUp(h)
		return true
	})
	if changed = w.state.Changes != w.changes; changed {
		w.restart()
		clear(w.waited)
	}
	return changed, cmp.Or(waitErr, err)
}

// await waits for a step of the set-up. One that does not come about in a quiet cluster is not an error: the results show what came of it.
// It does not sync, which a cluster that is making thousands of pods may not answer in time.
func (t *trial) await(ctx context.Context, done func() bool) error {
	w, began := t.newWatch(), t.Clock.Now()
	_, err := w.takeIn(ctx)
	for err == nil && !done() && t.Clock.Since(w.quietSince) < t.patience()-patience/2 && t.Clock.Since(began) < t.Timeout {
		err = w.look(ctx, lookInterval)
	}
	return err
}

// awaitApplied is [trial.await] for a condition that also holds while the objects just applied are yet to be recorded.
func (t *trial) awaitApplied(ctx context.Context, done func() bool) error {
	if _, err := t.Recorder.Sync(ctx); err != nil {
		return err
	}
	return t.await(ctx, done)
}
