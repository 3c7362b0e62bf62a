package worker

import (
	"fmt"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// withViolations fails a spec whose history breaks an invariant. A failure of the spec's own comes first.
func (v verdict) withViolations(violations []invariant.Violation, ending attempt.Ending) verdict {
	if len(violations) == 0 {
		return v
	}
	if ending.ClockJump > maxClockJump {
		return overslept(ending)
	}
	var failures []verdict
	if v.status == results.Failed {
		failures = append(failures, v)
	}
	for _, violation := range violations {
		failures = append(failures, verdict{
			status: results.Failed, fault: explain.FaultProduct, invariant: violation.Invariant, subject: violation.Subject, breach: violation.Breach,
			expected: fmt.Sprintf("%s (invariant %s)", violation.Expected, violation.Invariant), observed: violation.Observed,
		})
	}
	return withPrimary(failures, 0)
}

// given makes a known issue of a failure only if the release's bugs predict all that went wrong, and notes a bug that did not show.
func (v verdict) given(issues []catalog.KnownIssue) verdict {
	if certain := slices.IndexFunc(issues, func(issue catalog.KnownIssue) bool { return !issue.Race }); v.status == results.Passed && certain >= 0 {
		v.issue = &issues[certain]
	}
	if v.status != results.Failed {
		return v
	}
	predictor := func(failure verdict) int {
		return slices.IndexFunc(issues, func(issue catalog.KnownIssue) bool { return issue.Predicts(failure.symptom()) })
	}
	failures := append([]verdict{v}, v.besides...)
	if surprise := slices.IndexFunc(failures, func(failure verdict) bool { return predictor(failure) < 0 }); surprise >= 0 {
		return withPrimary(failures, surprise)
	}
	v.status, v.issue = results.KnownIssue, &issues[predictor(v)]
	return v
}

// withPrimary makes one of the failures the verdict, with the others besides it.
func withPrimary(failures []verdict, i int) verdict {
	v := failures[i]
	v.besides = slices.Delete(slices.Clone(failures), i, i+1)
	return v
}

func (v verdict) blamesKarpenter() bool {
	return v.status == results.Failed || v.status == results.KnownIssue
}

// reported is a bug as results name it.
func reported(issue catalog.KnownIssue) results.Issue {
	return results.Issue{Number: issue.Number, Summary: issue.Summary, Race: issue.Race}
}
