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
	return report
}

func (r *Report) leaveOut(where manifest.Position, object, reason string) {
	r.LeftOut = append(r.LeftOut, manifest.Omission{Position: printable(where), Object: line(object), Reason: reason})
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
