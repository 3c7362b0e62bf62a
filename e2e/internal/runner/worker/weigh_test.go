package worker

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/invariant"
)

func TestInvariantsAndKnownIssuesWeighOnTheVerdict(t *testing.T) {
	passed, skipped := verdict{status: report.Passed}, verdict{status: report.Skipped, observed: "no need"}
	overshot := verdict{status: report.Failed, expected: "2 claims", observed: "there are 8"}
	stalled := verdict{status: report.Failed, expected: "2 claims", observed: "there are 0"}
	leak := []invariant.Violation{{Invariant: "leak", Expected: "no Node", Observed: "one is left"}}
	overshoots := []catalog.KnownIssue{{Number: 7, Summary: "it overshoots", Symptom: "there are [3-8]$"}}
	races := []catalog.KnownIssue{{Number: 8, Summary: "it races", Symptom: "there are 8", Race: true}}
	leaks := []catalog.KnownIssue{{Number: 9, Summary: "it leaks", Symptom: "invariant leak"}}
	const leaked = "expected no Node (invariant leak), but one is left"

	for name, test := range map[string]struct {
		own        verdict
		violations []invariant.Violation
		issues     []catalog.KnownIssue
		status     report.Status
		reason     string
	}{
		"a pass":                       {passed, nil, nil, report.Passed, ""},
		"a pass that leaks":            {passed, leak, nil, report.Failed, leaked},
		"a skip that leaks":            {skipped, leak, nil, report.Failed, leaked},
		"a failure that leaks":         {overshot, leak, nil, report.Failed, "expected 2 claims, but there are 8"},
		"the predicted failure":        {overshot, nil, overshoots, report.KnownIssue, "#7, it overshoots: expected 2 claims, but there are 8"},
		"another failure":              {stalled, nil, overshoots, report.Failed, "expected 2 claims, but there are 0"},
		"the predicted one and a leak": {overshot, leak, overshoots, report.Failed, leaked},
		"a predicted leak":             {passed, leak, leaks, report.KnownIssue, "#9, it leaks: " + leaked},
		"a bug that is gone":           {passed, nil, overshoots, report.Passed, "known issue #7 did not show: it overshoots"},
		"a race that was won":          {passed, nil, races, report.Passed, ""},
		"a race that was lost":         {overshot, nil, races, report.KnownIssue, "#8, it races: expected 2 claims, but there are 8"},
		"a skip with a bug":            {skipped, nil, overshoots, report.Skipped, "no need"},
		"an error like the bug":        {broken(errors.New("there are 8")), nil, overshoots, report.Errored, "there are 8"},
	} {
		t.Run(name, func(t *testing.T) {
			v := test.own.upholding(test.violations, attempt.Ending{}).given(test.issues)
			NewWithT(t).Expect([]string{string(v.status), v.reason()}).To(Equal([]string{string(test.status), test.reason}), name)
		})
	}
	NewWithT(t).Expect(passed.upholding(leak, attempt.Ending{ClockJump: time.Minute}).status).To(Equal(report.Errored))
}
