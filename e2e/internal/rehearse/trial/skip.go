package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	week = 7 * 24 * time.Hour
	// horizon is how far ahead a phase looks for timers. It takes in every weekly window.
	horizon = week + 24*time.Hour
	// A wait is skipped if it is longer than longestWait, or than longestBusyWait where CronJobs run meanwhile.
	longestWait, longestBusyWait = 2 * time.Minute, 2 * time.Hour
	// catchUp is what a CronJob takes to get a pod onto a node.
	catchUp = 3 * time.Second
)

// waitFor lets a timer run out, unless the cluster changes first.
func (w *watch) waitFor(ctx context.Context, what string, until time.Time) error {
	now := w.Clock.Now()
	busy := slices.ContainsFunc(w.plan.Workloads, func(job *plan.Workload) bool { return job.Schedule != nil && job.Schedule.Next(now).Before(until) })
	if left := until.Sub(now); w.Clock != nil && (left > longestBusyWait || left > longestWait && !busy) {
		w.skipped += left
		return w.skipTo(ctx, until, what)
	}
	for changes := w.changes; w.changes == changes && w.Clock.Now().Before(until); {
		if err := w.look(ctx, min(-w.Clock.Since(until), time.Minute)); err != nil {
			return err
		}
	}
	return nil
}

// skipTo sets the time of day forward, on the virtual clock. As no program's timer sees that, it then touches what a timer would have had looked at.
func (t *trial) skipTo(ctx context.Context, moment time.Time, what string) error {
	if t.Clock == nil || !moment.After(t.Clock.Now()) {
		return nil
	}
	now := t.Clock.Now()
	t.Recorder.Add(history.Record{Time: now, Step: fmt.Sprintf("skipping %s to %s, for %s", text.Duration(moment.Sub(now)), moment.UTC().Format("Mon 2 Jan 15:04:05"), what)})
	t.Clock.SetTime(moment)
	t.skips = append(t.skips, skip{now, moment})
	kinds := []schema.GroupVersionKind{batchv1.SchemeGroupVersion.WithKind("CronJob"), corev1.SchemeGroupVersion.WithKind("Pod"), {Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"}}
	for _, kind := range kinds {
		objects, err := kube.ListMetadata(ctx, t.API, kind)
		for _, object := range objects {
			if kind.Kind != "Pod" || object.DeletionTimestamp != nil {
				err = errors.Join(err, patch(ctx, t.API, &object, moment.UTC().Format(time.RFC3339), "metadata", "annotations", "plumbline.test/skipped-to"))
			}
		}
		if err == nil && kind.Kind == "CronJob" && len(objects) > 0 {
			err = t.Clock.Sleep(ctx, catchUp)
		}
		if err != nil {
			return fmt.Errorf("skipping time: %w", err)
		}
	}
	return nil
}

type skip struct{ from, to time.Time }

// withoutSkips closes the gaps in a history, beside which all else in its timeline would vanish.
func (t *trial) withoutSkips(h *history.History) *history.History {
	closed := history.New(h.Start)
	closed.Virtual, closed.Release, closed.UpgradedFrom = h.Virtual, h.Release, h.UpgradedFrom
	for _, record := range h.Records() {
		at := record.Time
		for _, s := range t.skips {
			if !at.Before(s.to) {
				record.Time = record.Time.Add(s.from.Sub(s.to))
			}
		}
		closed.Append(record)
	}
	return closed
}

// endGrace brings forward the deadline that Karpenter has noted on each claim, where that cannot be waited for.
func (t *trial) endGrace(ctx context.Context, claims []string) error {
	t.step("skipping to the end of the grace period")
	var errs []error
	for _, name := range claims {
		errs = append(errs, t.setDeadline(ctx, name, t.Clock.Now()))
	}
	return errors.Join(errs...)
}

func (t *trial) setDeadline(ctx context.Context, claim string, deadline time.Time) error {
	return patch(ctx, t.API, claimNamed(claim), deadline.UTC().Format(time.RFC3339), "metadata", "annotations", karpv1.NodeClaimTerminationTimestampAnnotationKey)
}
