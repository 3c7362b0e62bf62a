package worker

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestInvariantsAndKnownIssuesWeighOnTheVerdict(t *testing.T) {
	passed, skipped := verdict{status: results.Passed}, verdict{status: results.Skipped, observed: "no need"}
	overshot := verdict{status: results.Failed, expected: "2 claims", observed: "there are 8"}
	stalled := verdict{status: results.Failed, expected: "2 claims", observed: "there are 0"}
	leak := []invariant.Violation{{Invariant: "leak", Expected: "no Node", Observed: "one is left"}}
	overshoots := []catalog.KnownIssue{{Number: 7, Summary: "it overshoots", Symptom: "there are [3-8]$"}}
	races := []catalog.KnownIssue{{Number: 8, Summary: "it races", Symptom: "there are 8", Race: true}}
	leaks := []catalog.KnownIssue{{Number: 9, Summary: "it leaks", Symptom: "invariant leak"}}
	const leaked = "expected no Node (invariant leak), but one is left"

	for name, test := range map[string]struct {
		own        verdict
		violations []invariant.Violation
		issues     []catalog.KnownIssue
		status     results.Status
		reason     string
	}{
		"a pass":                       {passed, nil, nil, results.Passed, ""},
		"a pass that leaks":            {passed, leak, nil, results.Failed, leaked},
		"a skip that leaks":            {skipped, leak, nil, results.Failed, leaked},
		"a failure that leaks":         {overshot, leak, nil, results.Failed, "expected 2 claims, but there are 8"},
		"the predicted failure":        {overshot, nil, overshoots, results.KnownIssue, "#7, it overshoots: expected 2 claims, but there are 8"},
		"another failure":              {stalled, nil, overshoots, results.Failed, "expected 2 claims, but there are 0"},
		"the predicted one and a leak": {overshot, leak, overshoots, results.Failed, leaked},
		"a predicted leak":             {passed, leak, leaks, results.KnownIssue, "#9, it leaks: " + leaked},
		"a bug that is gone":           {passed, nil, overshoots, results.Passed, "known issue #7 did not show: it overshoots"},
		"a race that was won":          {passed, nil, races, results.Passed, ""},
		"a race that was lost":         {overshot, nil, races, results.KnownIssue, "#8, it races: expected 2 claims, but there are 8"},
		"a skip with a bug":            {skipped, nil, overshoots, results.Skipped, "no need"},
		"an error like the bug":        {broken(errors.New("there are 8")), nil, overshoots, results.Errored, "there are 8"},
	} {
		t.Run(name, func(t *testing.T) {
			v := test.own.withViolations(test.violations, attempt.Ending{}).given(test.issues)
			NewWithT(t).Expect([]string{string(v.status), v.reason()}).To(Equal([]string{string(test.status), test.reason}), name)
		})
	}
	NewWithT(t).Expect(passed.withViolations(leak, attempt.Ending{ClockJump: time.Minute}).status).To(Equal(results.Errored))
}
