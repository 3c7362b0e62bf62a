package worker

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/capability"
	"github.com/plumbline/plumbline/e2e/internal/explain"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// besidesShown limits the further broken invariants that a story lists. They often echo the first.
const besidesShown = 5

// conclude judges the current job and saves its evidence, before anything is cleaned up.
func (w *worker) conclude(ctx ginkgo.SpecContext, outcome types.SpecReport) {
	j := w.current
	if w.current = nil; j == nil {
		return
	}
	result := j.Result
	ending, ended := attempt.Ending{Unsound: j.unready}, time.Now()
	if j.attempt != nil {
		result.Seconds = report.Seconds(ended.Sub(j.began))
		result.Boundaries = j.attempt.Boundaries()
		result.Reported, result.UpgradedTo = j.attempt.Reported, j.attempt.UpgradedTo
		completed := outcome.State.Is(types.SpecStatePassed)
		if completed {
			w.progress("tearing down")
		}
		if ending = j.attempt.End(ctx, completed); ctx.Err() != nil {
			outcome.State = types.SpecStateInterrupted
		}
	}
	dir := filepath.Join(w.plan.Artifacts, filepath.FromSlash(result.Folder))
	karpenterLog, saveErr := w.saveEvidence(dir, ending.History, outcome.CapturedGinkgoWriterOutput)
	v := judge(outcome, ending)
	if v.status != report.Errored {
		v = v.upholding(invariant.Check(ending.History), ending)
	}
	if v.status == report.Failed {
		if v = v.excuse(karpenterLog); ending.Excuse != nil {
			v = broken(ending.Excuse)
		}
	}
	if v = v.given(j.issues); saveErr != nil && (v.status == report.Passed || v.status == report.KnownIssue) {
		v = broken(fmt.Errorf("saving the evidence: %w", saveErr))
	}
	result.Status, result.Reason = v.status, v.reason()
	if v.issue != nil {
		result.KnownIssue = new(v.issue.Reported())
	}
	if v.blamesKarpenter() {
		result.Failure = &report.Failure{Time: ended, Subject: v.subject, Invariant: v.invariant}
		if v.breach != nil {
			result.Failure.Time = v.breach.Time
		}
		if v.subject == (history.Ref{}) && len(ending.Subjects) == 1 {
			result.Failure.Subject = ending.Subjects[0]
		}
	}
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
	message := Message{Result: &result}
	if wrong, is := errors.AsType[*attempt.WrongVersionError](errors.Join(j.unready, ending.Cause)); is {
		message.Halt, result.Reported = wrong.Error(), cmp.Or(result.Reported, wrong.Reported)
	}
	w.send(message)
}

func (w *worker) saveEvidence(dir string, h *history.History, output string) (karpenterLog []byte, _ error) {
	folderErr := os.MkdirAll(dir, 0o755)
	karpenterLog, logsErr := w.bench.saveLogs(dir)
	errs := []error{folderErr, logsErr}
	if output != "" {
		errs = append(errs, os.WriteFile(filepath.Join(dir, report.OutputFile), []byte(output), 0o644))
	}
	if h != nil {
		errs = append(errs, report.WriteHistory(dir, h))
	}
	return karpenterLog, cmp.Or(errs...)
}

func (w *worker) story(j *job, v verdict, outcome types.SpecReport, ending attempt.Ending) explain.Story {
	site := w.plan.Site
	from := func(older string, upgrade capability.Capability) string {
		if j.attempt == nil || !j.attempt.Declares(upgrade) {
			return ""
		}
		return older + " to "
	}
	story := explain.Story{
		Headline: fmt.Sprintf("%s %s (%s %s, Kubernetes %s, %s)",
			strings.ToUpper(string(v.status)), j.Result.ID, release.Provider(site.Provider).Product(), from(site.UpgradeFrom.Karpenter, capability.KarpenterUpgrade)+site.Karpenter,
			from(site.UpgradeFrom.Kubernetes, capability.KubernetesUpgrade)+site.Kubernetes, site.Cluster),
		Expected: v.expected, Observed: v.observed, Fault: v.fault, Breach: v.breach,
		Rerun: j.Rerun,
	}
	for _, other := range v.besides[:min(len(v.besides), besidesShown)] {
		story.Observed = strings.TrimLeft(story.Observed+"\nbesides: "+other.symptom(), "\n")
	}
	// An invariant holds the whole history, and no one line of the spec.
	if steps := outcome.SpecEvents.WithType(types.SpecEventByStart); len(steps) > 0 && v.invariant == "" {
		story.Step = steps[len(steps)-1].Message
	}
	if outcome.Failed() && v.invariant == "" {
		story.Location = outcome.Failure.Location.String()
	}
	// What the objects did is beside the point if the environment broke, or the spec did.
	if v.blamesKarpenter() {
		story.History, story.Subjects = ending.History, ending.Subjects
		if site.Existing != nil {
			story.Fault = explain.FaultProductOrCluster
		}
		if v.subject != (history.Ref{}) {
			story.Subjects = []history.Ref{v.subject}
		}
	}
	return story
}
