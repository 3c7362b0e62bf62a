package conformance

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

// The files that a run of profiles adds to its artifacts.
const (
	ReportFile = "conformance-report.yaml"
	BadgeFile  = "conformance-badge.svg"
)

// Result is the verdict on a profile.
type Result string

// The results. Partial means that no spec failed, and some gave no verdict.
const (
	Passed  Result = "passed"
	Partial Result = "partial"
	Failed  Result = "failed"
)

// Report is for publishing, so it names specs and leaves out their reasons, which may tell of the cluster.
type Report struct {
	APIVersion string    `yaml:"apiVersion"`
	Kind       string    `yaml:"kind"`
	Date       time.Time `yaml:"date"`
	Subject    `yaml:",inline"`
	Kubernetes string          `yaml:"kubernetes"`
	Cluster    string          `yaml:"cluster"`
	Clock      results.Clock   `yaml:"clock"`
	Notices    []string        `yaml:"notices,omitempty"`
	Profiles   []ProfileReport `yaml:"profiles"`
}

// Subject is what a report says besides the run's results.
type Subject struct {
	Implementation existing.Implementation `yaml:"implementation"`
	// Simulated says that no real machine was launched.
	Simulated bool   `yaml:"simulated"`
	Reproduce string `yaml:"reproduce"`
	Plumbline string `yaml:"plumbline"`
	Core      string `yaml:"core"`
}

// ProfileReport lists a profile's specs by their worst attempt.
type ProfileReport struct {
	Name   string `yaml:"name"`
	Result Result `yaml:"result"`
	Passed int    `yaml:"passed"`
	// KnownIssues are bugs of the core's release, which do not count against a provider.
	KnownIssues []string `yaml:"knownIssues,omitempty"`
	Failed      []string `yaml:"failed,omitempty"`
	Errored     []string `yaml:"errored,omitempty"`
	Skipped     []string `yaml:"skipped,omitempty"`
}

// NewReport judges a run.
func NewReport(subject Subject, profiles []Profile, run results.Run) Report {
	return Report{
		APIVersion: "plumbline.test/v1", Kind: "ConformanceReport", Date: run.Started, Subject: subject,
		Kubernetes: run.Kubernetes, Cluster: run.Cluster, Clock: run.Clock, Notices: run.Remarks(),
		Profiles: lo.Map(profiles, func(p Profile, _ int) ProfileReport { return p.judge(run) }),
	}
}

func (p Profile) judge(run results.Run) ProfileReport {
	r := ProfileReport{Name: p.Name}
	for _, id := range p.Specs {
		was := func(status results.Status) bool {
			return slices.ContainsFunc(run.Specs, func(attempt results.Result) bool { return attempt.ID == id && attempt.Status == status })
		}
		switch {
		case was(results.Failed):
			r.Failed = append(r.Failed, id)
		case was(results.Errored):
			r.Errored = append(r.Errored, id)
		case was(results.Skipped) || !was(results.KnownIssue) && !was(results.Passed):
			r.Skipped = append(r.Skipped, id)
		case was(results.KnownIssue):
			r.KnownIssues = append(r.KnownIssues, id)
		default:
			r.Passed++
		}
	}
	r.Result = lo.If(len(r.Failed) > 0, Failed).ElseIf(len(r.Errored)+len(r.Skipped) > 0, Partial).Else(Passed)
	return r
}

// Result is the worst of the profiles'.
func (r Report) Result() Result {
	return cmp.Or(lo.Ternary(len(r.With(Failed)) > 0, Failed, ""), lo.Ternary(len(r.With(Partial)) > 0, Partial, ""), Passed)
}

// With names the profiles that have a result.
func (r Report) With(result Result) []string {
	return lo.FilterMap(r.Profiles, func(p ProfileReport, _ int) (string, bool) { return p.Name, p.Result == result })
}

// String sums a profile up in a line.
func (p ProfileReport) String() string {
	line := fmt.Sprintf("%s: %s (%d passed", p.Name, p.Result, p.Passed)
	for _, group := range []lo.Tuple2[results.Status, []string]{lo.T2(results.KnownIssue, p.KnownIssues), lo.T2(results.Failed, p.Failed), lo.T2(results.Errored, p.Errored), lo.T2(results.Skipped, p.Skipped)} {
		if len(group.B) > 0 {
			line += fmt.Sprintf(", %d %s", len(group.B), group.A)
		}
	}
	return line + ")"
}

// Publish writes the report and its badge among a run's artifacts, and prints each profile's result.
func (r Report) Publish(artifacts string, out io.Writer) error {
	var content bytes.Buffer
	encoder := yaml.NewEncoder(&content)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(r), encoder.Close()); err != nil {
		return err
	}
	for _, profile := range r.Profiles {
		fmt.Fprintln(out, "profile", profile)
	}
	top := report.Evidence{Artifacts: artifacts}
	return errors.Join(top.WriteFile(ReportFile, content.Bytes()), top.Write(BadgeFile, r.writeBadge))
}
