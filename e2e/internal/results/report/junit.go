package report

import (
	"cmp"
	"encoding/xml"
	"path"

	"github.com/onsi/ginkgo/v2/reporters"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func junit(r results.Run) ([]byte, error) {
	suite := reporters.JUnitTestSuite{
		Name: "plumbline", Package: "plumbline", Time: r.WallSeconds, Timestamp: r.Started.UTC().Format("2006-01-02T15:04:05"),
		Tests: len(r.Specs), Failures: r.Count(results.Failed), Errors: r.Count(results.Errored), Skipped: r.Count(results.Skipped) + r.Count(results.KnownIssue),
		Properties: reporters.JUnitProperties{Properties: []reporters.JUnitProperty{
			{Name: "karpenter", Value: r.Karpenter}, {Name: "kubernetes", Value: r.Kubernetes},
			{Name: "cluster", Value: r.Cluster}, {Name: "provider", Value: r.Provider}, {Name: "clock", Value: string(cmp.Or(r.Clock, results.RealClock))},
		}},
	}
	if _, core := r.Cores(); core != "" {
		suite.Properties.Properties = append(suite.Properties.Properties, reporters.JUnitProperty{Name: "core", Value: core})
	}
	for _, result := range r.Specs {
		test := reporters.JUnitTestCase{Name: r.Name(result), Classname: path.Dir(result.ID), Status: string(result.Status), Time: result.Seconds, SystemOut: result.Caveat}
		switch result.Status {
		case results.Passed:
			test.SystemErr = result.StaleIssue()
		case results.Failed:
			test.Failure = &reporters.JUnitFailure{Message: result.Reason, Type: string(results.Failed), Description: result.Explanation}
		case results.Errored:
			test.Error = &reporters.JUnitError{Message: result.Reason, Type: string(results.Errored), Description: result.Explanation}
		case results.Skipped, results.KnownIssue:
			test.Skipped = &reporters.JUnitSkipped{Message: result.Reason}
		}
		suite.TestCases = append(suite.TestCases, test)
	}
	content, err := xml.MarshalIndent(reporters.JUnitTestSuites{
		Tests: suite.Tests, Failures: suite.Failures, Errors: suite.Errors, Time: suite.Time, TestSuites: []reporters.JUnitTestSuite{suite},
	}, "", "  ")
	return []byte(xml.Header + string(content) + "\n"), err
}
