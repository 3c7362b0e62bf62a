package check

import (
	"encoding/json"
	"io"
	"slices"
	"time"

	"github.com/samber/lo"
	"golang.org/x/mod/semver"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Report is the result of a check. Fields may be added to its JSON, but none removed or changed.
type Report struct {
	Karpenter string `json:"karpenter"`
	// AWSProvider is empty if no object needed its CRDs.
	AWSProvider string   `json:"awsProvider,omitempty"`
	Kubernetes  string   `json:"kubernetes"`
	Notices     []string `json:"notices,omitempty"`
	// Objects is how many were checked.
	Objects  int                 `json:"objects"`
	Findings []Finding           `json:"findings"`
	Timezone string              `json:"timezone"`
	Weeks    []Week              `json:"weeks"`
	LeftOut  []manifest.Omission `json:"leftOut"`
	// NotChecked is what holds Karpenter's objects, or may do so, and could not be read.
	NotChecked []manifest.Omission `json:"notChecked,omitempty"`
	Ignored    []Ignored           `json:"ignored,omitempty"`
	Upgrade    *Upgrade            `json:"upgrade,omitempty"`

	subjects []*subject
}

// Week is what one NodePool's budgets allow.
type Week struct {
	manifest.Position
	pool    string
	nodes   int
	reasons []karpv1.DisruptionReason
	days    [7][]budget.Period
}

func newReport(options Options) Report {
	report := Report{
		Karpenter: line(options.Karpenter.String()), Kubernetes: options.Kubernetes, Timezone: line(options.Now.Location().String()),
		Findings: []Finding{}, Weeks: []Week{}, LeftOut: []manifest.Omission{},
	}
	if release.IsNewer(options.Karpenter.Version) {
		report.Notices = append(report.Notices, "this Karpenter is newer than any that plumbline knows: its own CRDs are used, and the traps of "+release.DefaultKarpenter)
	}
	if semver.Compare(semver.MajorMinor(options.Kubernetes), semver.MajorMinor(release.DefaultKubernetes)) > 0 {
		report.Notices = append(report.Notices, "this Kubernetes is newer than any that plumbline knows: its removals are those that were planned, and its new fields count as unknown")
	}
	if why := release.Unsupported(release.Expected(options.Karpenter.Version), options.Kubernetes); why != "" && semver.Compare(options.Kubernetes, release.DefaultKubernetes) <= 0 {
		report.Notices = append(report.Notices, why+"; --kubernetes names your cluster's version")
	}
	if options.AWS.Version == withdrawn {
		report.Notices = append(report.Notices, "do not upgrade to the AWS provider "+withdrawn+", which has a regression in topology spread: "+brokenRelease.evidence)
	}
	return report
}

func printableOmission(o manifest.Omission) manifest.Omission {
	o.Position, o.Object, o.Reason = printable(o.Position), line(o.Object), line(o.Reason)
	return o
}

func (r *Report) leaveOut(o manifest.Omission) { r.LeftOut = append(r.LeftOut, printableOmission(o)) }

func (r *Report) noteReading(input repository.Input) {
	// Overlays repeat what they take from one base.
	for _, omission := range lo.Uniq(input.LeftOut) {
		r.leaveOut(omission)
	}
	r.NotChecked = lo.Map(input.NotChecked, func(o manifest.Omission, _ int) manifest.Omission { return printableOmission(o) })
}

// Fails reports whether some finding is at least so severe.
func (r *Report) Fails(on Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return slices.Index(Severities, f.Severity) <= slices.Index(Severities, on) })
}

// Count is the number of findings of a severity.
func (r *Report) Count(severity Severity) int {
	return lo.CountBy(r.Findings, func(f Finding) bool { return f.Severity == severity })
}

// WriteJSON writes the report for a program.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// MarshalJSON writes null for a reason that has no limit.
func (w Week) MarshalJSON() ([]byte, error) {
	type period struct {
		From    time.Time                        `json:"from"`
		To      time.Time                        `json:"to"`
		Allowed map[karpv1.DisruptionReason]*int `json:"allowed"`
	}
	var periods []period
	for _, p := range slices.Concat(w.days[:]...) {
		allowed := map[karpv1.DisruptionReason]*int{}
		for i, reason := range w.reasons {
			allowed[reason] = lo.Ternary(p.Allowed[i] == budget.Unlimited, nil, &p.Allowed[i])
		}
		periods = append(periods, period{p.From, p.To, allowed})
	}
	return json.Marshal(struct {
		manifest.Position
		NodePool string   `json:"nodePool"`
		Nodes    int      `json:"nodes"`
		Periods  []period `json:"periods"`
	}{w.Position, w.pool, w.nodes, periods})
}
