// Package results is the model of results.json and the files beside it. The packages below it explain, report, compare and merge runs.
package results

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// SchemaVersion is the version of results.json. Fields may be added without raising it; none is ever removed or changed.
const SchemaVersion = 1

// Status is the verdict on one attempt.
type Status string

// The statuses. Failed means that Karpenter did the wrong thing; Errored, that no verdict could be reached.
const (
	Passed     Status = "passed"
	Failed     Status = "failed"
	Errored    Status = "errored"
	Skipped    Status = "skipped"
	KnownIssue Status = "known-issue"
)

// SkipCause is what a skipped spec lacked.
type SkipCause string

// The causes. ForRelease means that the release lacks the behaviour.
const (
	ForRelease SkipCause = "release"
	ForCluster SkipCause = "cluster"
)

// Clock is a value of --clock.
type Clock string

// The clocks.
const (
	RealClock    Clock = "real"
	VirtualClock Clock = "virtual"
)

// ClockOf names one.
func ClockOf(virtual bool) Clock { return lo.Ternary(virtual, VirtualClock, RealClock) }

// Run is the content of results.json.
type Run struct {
	SchemaVersion int    `json:"schemaVersion"`
	Karpenter     string `json:"karpenter"`
	Kubernetes    string `json:"kubernetes"`
	Cluster       string `json:"cluster"`
	Provider      string `json:"provider"`
	// Clock is real if no spec ran on the virtual one. Otherwise those that did have VirtualSeconds.
	Clock Clock `json:"clock,omitempty"`
	// Core is the version of Karpenter's core that the provider embeds, if its numbers are its own. Karpenter is then the provider's.
	Core string `json:"core,omitempty"`
	// UpgradeFrom is what the upgrade specs started on.
	UpgradeFrom Versions `json:"upgradeFrom,omitzero"`
	// Mutant names the fault that Karpenter was given on purpose, if there was one.
	Mutant string `json:"mutant,omitempty"`
	// Unsupported says why the pair is outside Karpenter's compatibility table, if it is.
	Unsupported string `json:"unsupported,omitempty"`
	// Notices are what else a reader must know about the releases, such as that one is newer than any known.
	Notices []string  `json:"notices,omitempty"`
	Started time.Time `json:"started"`
	// WallSeconds is real time, without that spent building.
	WallSeconds float64  `json:"wallSeconds"`
	Specs       []Result `json:"specs"`
	// Rehearsal is set if the entries are a rehearsal's trials, and not specs.
	Rehearsal *Rehearsal `json:"rehearsal,omitempty"`
}

// Versions names a release of each.
type Versions = release.Pair

// Remarks are the sentences that must go with the run's results.
func (r Run) Remarks() []string {
	var remarks []string
	if r.Mutant != "" {
		remarks = append(remarks, "Karpenter ran behind the mutant "+r.Mutant+", so these results say nothing about the release")
	}
	if r.Unsupported != "" {
		remarks = append(remarks, "This pair is unsupported: "+r.Unsupported)
	}
	return append(remarks, r.Notices...)
}

// Releases names what was tested, and what it was upgraded from.
func (r Run) Releases() []string {
	name := func(product, older, version string) string {
		if older != "" {
			return product + " " + older + " to " + version
		}
		return product + " " + version
	}
	releases := []string{name(r.Product().Name, r.UpgradeFrom.Karpenter, r.Karpenter)}
	if older, core := r.Cores(); core != "" {
		releases = append(releases, name("Karpenter core", older, core))
	}
	return append(releases, name("Kubernetes", r.UpgradeFrom.Kubernetes, r.Kubernetes))
}

// Result is one attempt at one spec.
type Result struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Seconds is the spec's own time, without the boot or reset of its cluster.
	Seconds float64 `json:"seconds"`
	// VirtualSeconds is how far the cluster's clock went meanwhile, if that was a virtual one.
	VirtualSeconds float64 `json:"virtualSeconds,omitempty"`
	Reason         string  `json:"reason"`
	Title          string  `json:"title"`
	// SkippedFor says what a skipped spec lacked.
	SkippedFor SkipCause `json:"skippedFor,omitempty"`
	// Differences are what the spec expects of this release, where that is not what Title says.
	Differences []string `json:"differences,omitempty"`
	// Boundaries has each set of releases that the spec asked about as it ran, and whether it was on one of them.
	// It is nil if the spec did not start, and in older results.
	Boundaries map[release.Set]bool `json:"boundaries,omitzero"`
	// Reported is what the controller and the API server said they were. In an upgrade, that is before it, and UpgradedTo after.
	Reported   Versions `json:"reported,omitzero"`
	UpgradedTo Versions `json:"upgradedTo,omitzero"`
	// Caveat says what a pass does not show.
	Caveat string `json:"caveat,omitempty"`
	// Measurements are the figures that the attempt took.
	Measurements []history.Measurement `json:"measurements,omitempty"`
	// Attempt counts from 1.
	Attempt int `json:"attempt"`
	// Folder holds the evidence, and is relative to results.json.
	Folder string `json:"folder"`
	// Explanation describes a failed or errored attempt.
	Explanation string `json:"explanation,omitempty"`
	// Failure places the failing assertion, or the broken invariant, in the attempt's history.
	Failure *Failure `json:"failure,omitempty"`
	// KnownIssue is the upstream bug that this release is known to have. An attempt that passed with one shows that it is gone.
	KnownIssue *Issue `json:"knownIssue,omitempty"`
	// Kubeconfig belongs to the attempt's cluster, if that was kept.
	Kubeconfig string `json:"kubeconfig,omitempty"`
}

// Failure is where and when an attempt went wrong.
type Failure struct {
	// Time is that of the breach or, if something failed to happen, the end of the wait.
	Time time.Time `json:"time"`
	// Subject is the object that the assertion was about, if there was one.
	Subject history.Ref `json:"subject,omitzero"`
	// Invariant names the broken invariant, and is empty for the spec's own assertion.
	Invariant string `json:"invariant,omitempty"`
	// Crash says that Karpenter panicked, or exited by itself.
	Crash bool `json:"crash,omitempty"`
}

// Issue is a bug in Karpenter.
type Issue struct {
	// Number is in kubernetes-sigs/karpenter, and 0 for a bug that has none there.
	Number  int    `json:"number"`
	Summary string `json:"summary"`
	// Race says that the bug shows only now and then.
	Race bool `json:"race,omitempty"`
}

// Label is how the bug is referred to.
func (i Issue) Label() string {
	if i.Number == 0 {
		return "(no number)"
	}
	return fmt.Sprintf("#%d", i.Number)
}

// Link is the label in Markdown.
func (i Issue) Link() string {
	if i.Number == 0 {
		return i.Label()
	}
	return release.IssueLink(i.Number)
}

// URL is the page of a bug that has a number.
func (i Issue) URL() string { return release.IssueURL(i.Number) }

// StaleIssue says, to follow the attempt's name, that a listed bug did not show. It is empty for any other attempt.
func (r Result) StaleIssue() string {
	if r.Status != Passed || r.KnownIssue == nil {
		return ""
	}
	return fmt.Sprintf("passes although it is listed as known issue %s for this release: remove the entry", r.KnownIssue.Label())
}

// Seconds rounds a duration for a result.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }

// ClusterSeconds is the spec's time as Karpenter saw it.
func (r Result) ClusterSeconds() float64 { return cmp.Or(r.VirtualSeconds, r.Seconds) }

// Time gives the real time, and the virtual one if there is one.
func (r Result) Time() string {
	if r.VirtualSeconds == 0 {
		return fmt.Sprintf("%.1fs", r.Seconds)
	}
	return fmt.Sprintf("%.1fs (%s virtual)", r.Seconds, rounded(r.VirtualSeconds))
}

// ClockUsed names the run's clock, with the time that passed on a virtual one in all specs.
func (r Run) ClockUsed() string {
	if r.Clock != VirtualClock {
		return "real clock"
	}
	return fmt.Sprintf("%s on the virtual clock", rounded(lo.SumBy(r.Specs, func(result Result) float64 { return result.VirtualSeconds })))
}

func rounded(seconds float64) time.Duration { return time.Duration(math.Round(seconds)) * time.Second }

// Count returns the number of attempts with this status.
func (r Run) Count(status Status) int {
	return lo.CountBy(r.Specs, func(result Result) bool { return result.Status == status })
}

// Name is the result's id, with the attempt's number if the run repeated its specs.
func (r Run) Name(result Result) string {
	if slices.ContainsFunc(r.Specs, func(other Result) bool { return other.Attempt > 1 }) {
		return fmt.Sprintf("%s #%d", result.ID, result.Attempt)
	}
	return result.ID
}
