package worker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/explain"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// conclude judges the current job and saves its evidence, before anything is cleaned up.
func (w *worker) conclude(outcome types.SpecReport) {
	j := w.current
	if w.current = nil; j == nil {
		return
	}
	result := j.Result
	ending := attempt.Ending{Unsound: j.unready}
	if j.attempt != nil {
		result.Seconds = report.Seconds(time.Since(j.began))
		ending = j.attempt.End(context.Background())
	}
	dir := filepath.Join(w.plan.Artifacts, filepath.FromSlash(result.Folder))
	saveErr := w.saveEvidence(dir, ending.History, outcome.CapturedGinkgoWriterOutput)
	v := judge(outcome, ending)
	var karpenterLog []byte
	if v.status == report.Failed {
		karpenterLog, _ = os.ReadFile(filepath.Join(dir, "karpenter.log")) // saveErr covers its absence
		if v = v.excuse(karpenterLog); ending.Excuse != nil {
			v = broken(ending.Excuse)
		}
	}
	if saveErr != nil && v.status == report.Passed {
		v = broken(fmt.Errorf("saving the evidence: %w", saveErr))
	}
	result.Status, result.Reason = v.status, v.reason()
	if v.fault != "" {
		story := w.story(j, v, outcome, ending)
		story.Evidence, story.KarpenterLog = dir, karpenterLog
		result.Explanation = story.String()
		saveErr = errors.Join(saveErr, os.WriteFile(filepath.Join(dir, report.FailureFile), []byte(result.Explanation), 0o644))
	}
	if saveErr != nil {
		w.progress("the evidence is incomplete: " + saveErr.Error())
	}

	var err error
	if v.status == report.Failed && w.plan.Keep {
		result.Kubeconfig, err = w.bench.keep()
	} else if v.status == report.Errored {
		err = w.bench.destroy()
	}
	if err != nil {
		w.progress(err.Error())
	}
	w.send(Message{Result: &result})
}

func (w *worker) saveEvidence(dir string, h *history.History, output string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	errs := []error{w.bench.saveLogs(dir)}
	if output != "" {
		errs = append(errs, os.WriteFile(filepath.Join(dir, report.OutputFile), []byte(output), 0o644))
	}
	if h != nil {
		errs = append(errs,
			writeHistory(filepath.Join(dir, report.HistoryFile), h),
			os.WriteFile(filepath.Join(dir, report.TimelineFile), []byte(explain.Timeline(h)), 0o644))
	}
	return errors.Join(errs...)
}

func writeHistory(path string, h *history.History) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(h.Write(file), file.Close())
}

func (w *worker) story(j *job, v verdict, outcome types.SpecReport, ending attempt.Ending) explain.Story {
	site := w.plan.Site
	story := explain.Story{
		Headline: fmt.Sprintf("%s %s (Karpenter %s, Kubernetes %s, %s)",
			strings.ToUpper(string(v.status)), j.Result.ID, site.Karpenter, site.Kubernetes, site.Cluster),
		Expected: v.expected, Observed: v.observed, Fault: v.fault, Breach: v.breach,
		Rerun: j.Rerun,
	}
	if steps := outcome.SpecEvents.WithType(types.SpecEventByStart); len(steps) > 0 {
		story.Step = steps[len(steps)-1].Message
	}
	if outcome.Failed() {
		story.Location = outcome.Failure.Location.String()
	}
	// What the objects did is beside the point if the environment broke, or the spec did.
	if v.status == report.Failed {
		story.History, story.Subjects = ending.History, ending.Subjects
		if site.Existing != nil {
			story.Fault = explain.FaultProductOrCluster
		}
		if failure, asserted := errors.AsType[*reconcile.Failure](ending.Cause); asserted {
			story.Subjects = []history.Ref{failure.Subject}
		}
	}
	return story
}
