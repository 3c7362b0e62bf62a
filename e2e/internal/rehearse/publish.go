package rehearse

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

func (r *Result) publish(ctx context.Context, folder *report.Folder, started time.Time) error {
	content, err := r.marshal()
	if err != nil {
		return err
	}
	run := r.asRun(started)
	run.Rehearsal = &results.Rehearsal{Verdict: r.Summary, Text: r.Text(), Sections: r.sections()}
	if err := errors.Join(folder.WriteRehearsal(content), folder.Write(run)); err != nil {
		return err
	}
	_, err = folder.Publish(ctx)
	return err
}

// asRun makes an entry of each trial, and one of the manifests, so that the reports of a run serve a rehearsal too.
func (r *Result) asRun(started time.Time) results.Run {
	run := results.Run{
		SchemaVersion: results.SchemaVersion, Karpenter: r.To.Controller, Kubernetes: r.Kubernetes, Cluster: environment.TypeLocal, Provider: r.Provider, Clock: r.Clock,
		UpgradeFrom: results.Versions{Karpenter: r.From.Controller}, Started: started, WallSeconds: r.WallSeconds,
	}
	manifests := results.Result{ID: applyPhase + "/manifests", Title: r.label(To) + " accepts what " + r.label(From) + " does", Attempt: 1, Status: results.Passed}
	if manifests.Reason = r.harm(func(d Difference) bool { return d.Phase == applyPhase }); manifests.Reason != "" {
		manifests.Status = results.Failed
	} else if r.Verdict == NothingRan {
		manifests.Status, manifests.Reason = results.Skipped, r.Summary
	}
	run.Specs = append(lo.Map(r.Trials, func(t Trial, _ int) results.Result { return r.entryOf(t) }), manifests)
	return run
}

func (r *Result) entryOf(t Trial) results.Result {
	entry := results.Result{
		ID: t.Folder, Folder: t.Folder, Attempt: 1, Status: results.Passed, Seconds: t.SetUp.Seconds + t.Upgrade.Seconds + t.Drilled.Seconds,
		Title: fmt.Sprintf("%s %s, then %s", lo.Ternary(t.Side == From, "restarting", "upgrading to"), r.label(t.Side), t.Drill.Doing()),
	}
	if r.Clock == results.VirtualClock {
		entry.Seconds, entry.VirtualSeconds = t.seconds, entry.Seconds
	}
	switch harm := r.harm(func(d Difference) bool { return d.shownBy(t) }); {
	case t.Crashed != "":
		entry.Status, entry.Reason, entry.Explanation = results.Failed, text.Line(t.Error, lineWidth), t.Error
	case t.Error != "":
		entry.Status, entry.Reason, entry.Explanation = results.Errored, text.Line(t.Error, lineWidth), t.Error
	case t.Side == To && harm != "":
		entry.Status, entry.Reason = results.Failed, harm
	case t.doubt() != "":
		entry.Status, entry.Reason = results.Errored, text.Line("it "+t.doubt(), lineWidth)
	}
	return entry
}

func (r *Result) harm(concerns func(Difference) bool) string {
	return text.Line(strings.Join(lo.FilterMap(r.Differences, func(d Difference, _ int) (string, bool) {
		return d.Phase + ": " + d.What, d.Effect == ForWorse && concerns(d)
	}), "; "), lineWidth)
}
