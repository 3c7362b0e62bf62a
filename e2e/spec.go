// Package e2e is the API that specs are written in: register a [Spec], and act and assert through its [Scenario].
package e2e

import (
	"context"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// Spec checks one behaviour.
type Spec struct {
	// ID is area/name, in lower-case words joined by dashes. Scripts rely on it, so it never changes.
	ID string
	// Area is the part of Karpenter that the spec checks, if its id does not begin with that. Ginkgo groups and labels the spec by it.
	Area string
	// Title states the behaviour in one sentence.
	Title string
	// Smoke puts the spec in the smoke suite.
	Smoke bool
	// Scale puts the spec in the scale suite and in no other, as it needs the machine to itself for long.
	// Its history is packed: see [history.Options].
	Scale bool
	// Takes is roughly how long the spec runs on the real clock, or on the virtual one if it needs that. Long specs are started first, and one is ended after four times this, or 30 minutes if that is more.
	Takes time.Duration
	// AnyClock lets the spec run on the virtual clock. Its body must then take the time from [Scenario.Now], and wait only through the Scenario.
	// Without it, the spec gets a cluster with the real clock.
	AnyClock bool
	// Needs lists what the spec cannot do without. On a cluster that lacks any of it, the spec is skipped with the reason.
	Needs []Capability
	// Nodes is the most that the spec has at once, if replacements take that above the number of its pods. An existing cluster skips it if --max-nodes is lower.
	Nodes int
	// Releases are those that have the behaviour at all; on any other the spec is skipped. By default they are all.
	// Where releases merely differ, the body asks [Scenario.On] and asserts each side.
	Releases Releases
	// UpgradeFrom are the releases that a [KarpenterUpgrade] must start on to show the behaviour. By default they are all.
	UpgradeFrom Releases
	// Differences tell the reader of the catalogue where a release does not do what Title says.
	Differences []Difference
	// Gates are on whenever Karpenter runs in the spec, unless [GateOff] says otherwise.
	Gates []Gate
	// Settings replace Karpenter's defaults whenever it runs in the spec.
	Settings []Setting
	// KnownIssues are upstream bugs by which the spec fails on some releases.
	KnownIssues []KnownIssue
	// Caveat says what a pass does not show, where a reader might think it did. Reports repeat it.
	Caveat string
	// Run is the body. It starts with no nodes and, on a cluster that plumbline made, with Karpenter freshly started.
	// Ginkgo's By, Skip and DeferCleanup and Gomega's Expect all work in it.
	Run func(ctx context.Context, s *Scenario)
}

// Register adds a spec to the program, and panics if it is malformed. Its result lets it stand at package level:
//
//	var _ = e2e.Register(e2e.Spec{...})
func Register(spec Spec) bool {
	entry := catalog.Spec{
		Location: types.NewCodeLocation(1), ID: spec.ID, Area: spec.Area, Title: spec.Title, Smoke: spec.Smoke, Scale: spec.Scale, Takes: spec.Takes, Needs: spec.Needs, Caveat: spec.Caveat,
		Releases: spec.Releases, UpgradeFrom: spec.UpgradeFrom, Differences: spec.Differences, Gates: spec.Gates, Settings: environment(nil, spec.Settings), KnownIssues: spec.KnownIssues,
	}
	entry.AnyClock = spec.AnyClock || slices.Contains(spec.Needs, VirtualClock)
	if spec.Run != nil {
		entry.Run = func(ctx context.Context, a *attempt.Attempt) {
			s := &Scenario{attempt: a}
			s.must(a.Isolation.AllowNodes(spec.Nodes))
			spec.Run(ctx, s)
		}
	}
	if err := catalog.Registered.Add(entry); err != nil {
		panic(err)
	}
	return true
}
