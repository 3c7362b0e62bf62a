package report

import (
	"encoding/xml"
	"path"

	"github.com/onsi/ginkgo/v2/reporters"
)

func (r Run) junit() ([]byte, error) {
	suite := reporters.JUnitTestSuite{
		Name: "plumbline", Package: "plumbline", Time: r.WallSeconds, Timestamp: r.Started.UTC().Format("2006-01-02T15:04:05"),
		Tests: len(r.Specs), Failures: r.Count(Failed), Errors: r.Count(Errored), Skipped: r.Count(Skipped) + r.Count(KnownIssue),
		Properties: reporters.JUnitProperties{Properties: []reporters.JUnitProperty{
			{Name: "karpenter", Value: r.Karpenter}, {Name: "kubernetes", Value: r.Kubernetes},
			{Name: "cluster", Value: r.Cluster}, {Name: "provider", Value: r.Provider},
		}},
	}
	if _, core := r.Cores(); core != "" {
		suite.Properties.Properties = append(suite.Properties.Properties, reporters.JUnitProperty{Name: "core", Value: core})
	}
	for _, result := range r.Specs {
		test := reporters.JUnitTestCase{Name: r.Name(result), Classname: path.Dir(result.ID), Status: string(result.Status), Time: result.Seconds, SystemOut: result.Caveat}
		switch result.Status {
		case Passed:
			test.SystemErr = result.StaleIssue()
		case Failed:
			test.Failure = &reporters.JUnitFailure{Message: result.Reason, Type: string(Failed), Description: result.Explanation}
		case Errored:
			test.Error = &reporters.JUnitError{Message: result.Reason, Type: string(Errored), Description: result.Explanation}
		case Skipped, KnownIssue:
			test.Skipped = &reporters.JUnitSkipped{Message: result.Reason}
		}
		suite.TestCases = append(suite.TestCases, test)
	}
	content, err := xml.MarshalIndent(reporters.JUnitTestSuites{
		Tests: suite.Tests, Failures: suite.Failures, Errors: suite.Errors, Time: suite.Time, TestSuites: []reporters.JUnitTestSuite{suite},
	}, "", "  ")
	return []byte(xml.Header + string(content) + "\n"), err
}
