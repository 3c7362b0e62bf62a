package worker

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// besidesShown limits the further broken invariants that an explanation lists. They often echo the first.
const besidesShown = 5

// conclude judges the current job and saves its evidence, before anything is cleaned up.
func (w *worker) conclude(ctx ginkgo.SpecContext, outcome types.SpecReport) {
	j := w.current
	w.current = nil
	if j == nil {
		return
	}
	result := j.Result
	ending, ended := attempt.Ending{Review: cluster.Review{InfraError: j.unready}}, time.Now()
	redact := func(message string) string { return message }
	if crash, crashed := errors.AsType[*health.CrashError](j.unready); crashed {
		ending = attempt.Ending{Crash: crash}
	}
	if j.attempt != nil {
		result.Seconds, ended = results.Seconds(ended.Sub(j.began)), j.attempt.Clock.Now()
		if j.attempt.Clock != nil {
			result.VirtualSeconds = results.Seconds(max(ended.Sub(j.beganInCluster), time.Millisecond))
		}
		result.Boundaries = j.attempt.Boundaries()
		result.Reported, result.UpgradedTo = j.attempt.Reported, j.attempt.UpgradedTo
		completed := outcome.State.Is(types.SpecStatePassed)
		if completed {
			w.progress("tearing down")
		}
		ending, redact = j.attempt.End(ctx, completed), j.attempt.Isolation.Redact
	}
	if ctx.Err() != nil {
		outcome.State = types.SpecStateInterrupted
	}
	evidence := report.Evidence{Artifacts: w.plan.Artifacts, Folder: result.Folder}
	karpenterLog, saveErr := w.clusters.saveLogs(evidence)
	// The verdict rests on all that was said. Only what is published of it is redacted.
	v := decide(outcome, ending, karpenterLog, j.issues).redacted(redact)
	if j.attempt != nil && j.attempt.Isolation.Shared() {
		ending.History.EditMessages(redact)
	}
	profile, coverageErr := w.clusters.coverage()
	saveErr = cmp.Or(saveErr, coverageErr, saveRecord(evidence, ending.History, redact(outcome.CapturedGinkgoWriterOutput)))
	if saveErr != nil && (v.status == results.Passed || v.status == results.KnownIssue) {
		v = broken(fmt.Errorf("saving the evidence: %w", saveErr))
	}
	v.fill(&result, ending, ended)
	if v.fault != "" {
		explanation := w.explanation(j, v, outcome, ending)
		explanation.Evidence, explanation.KarpenterLog = evidence.Path(""), karpenterLog
		result.Explanation = explanation.String()
		saveErr = errors.Join(saveErr, evidence.WriteFile(report.FailureFile, []byte(result.Explanation)))
	}
	if saveErr != nil {
		w.progress("the evidence is incomplete: " + saveErr.Error())
	}

	var err error
	if v.status == results.Failed && w.plan.Keep && w.clusters.cluster.Proxy() == nil {
		result.Kubeconfig, err = w.clusters.keep()
	} else if v.status == results.Errored || v.crash {
		err = w.clusters.destroy()
	}
	if err != nil {
		w.progress(err.Error())
	}
	message := Message{Result: &result, Coverage: string(profile)}
	if wrong, is := errors.AsType[*cluster.WrongVersionError](errors.Join(j.unready, ending.Cause)); is {
		message.Halt, result.Reported = wrong.Error(), cmp.Or(result.Reported, wrong.Reported)
	} else if errors.Is(j.unready, cluster.ErrKarpenterDown) {
		message.Halt = cluster.ErrKarpenterDown.Error()
	}
	w.send(message)
}

// fill puts the verdict into a result.
func (v verdict) fill(result *results.Result, ending attempt.Ending, ended time.Time) {
	result.Status, result.Reason = v.status, v.reason()
	if v.status == results.Skipped {
		result.SkippedFor = results.ForCluster
	}
	if ending.History != nil {
		result.Measurements = ending.History.Measurements()
	}
	if v.issue != nil {
		result.KnownIssue = new(reported(*v.issue))
	}
	if !v.blamesKarpenter() {
		return
	}
	result.Failure = &results.Failure{Time: ended, Subject: v.subject, Invariant: v.invariant, Crash: v.crash}
	if v.breach != nil {
		result.Failure.Time = v.breach.Time
	}
	if v.subject == (history.Ref{}) && len(ending.Subjects) == 1 {
		result.Failure.Subject = ending.Subjects[0]
	}
}

func saveRecord(evidence report.Evidence, h *history.History, output string) (err error) {
	if output != "" {
		err = evidence.WriteFile(evidence.FreeName(report.OutputFile), []byte(output))
	}
	if h != nil {
		err = cmp.Or(err, evidence.WriteHistory(h))
	}
	return err
}

func (w *worker) explanation(j *assignment, v verdict, outcome types.SpecReport, ending attempt.Ending) explain.Explanation {
	env := w.plan.Env
	from := func(older string, upgrade capability.Capability) string {
		if j.attempt == nil || !j.attempt.Declares(upgrade) {
			return ""
		}
		return older + " to "
	}
	explanation := explain.Explanation{
		Headline: fmt.Sprintf("%s %s (%s %s, Kubernetes %s, %s)",
			strings.ToUpper(string(v.status)), j.Result.ID, env.Product().Name, from(env.UpgradeFrom.Karpenter, capability.KarpenterUpgrade)+env.Karpenter,
			from(env.UpgradeFrom.Kubernetes, capability.KubernetesUpgrade)+env.Kubernetes, env.Cluster),
		Expected: v.expected, Observed: v.observed, Fault: v.fault, Breach: v.breach,
		Rerun: j.Rerun,
	}
	for _, other := range v.besides[:min(len(v.besides), besidesShown)] {
		explanation.Observed = strings.TrimLeft(explanation.Observed+"\nbesides: "+other.symptom(), "\n")
	}
	// An invariant is about the whole history, and not one line of the spec.
	if steps := outcome.SpecEvents.WithType(types.SpecEventByStart); len(steps) > 0 && v.invariant == "" {
		explanation.Step = steps[len(steps)-1].Message
	}
	if outcome.Failed() && v.invariant == "" {
		explanation.Location = outcome.Failure.Location.String()
	}
	// What the objects did is beside the point if the environment broke, or the spec did.
	if v.blamesKarpenter() {
		explanation.History, explanation.Subjects = ending.History, ending.Subjects
		if env.Shared {
			explanation.Fault = explain.FaultProductOrCluster
		}
		if v.subject != (history.Ref{}) {
			explanation.Subjects = []history.Ref{v.subject}
		}
	}
	return explanation
}
