package e2e

import (
	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// Releases is a set of Karpenter releases: ranges joined by "||", such as "1.1.5 - 1.1 || >=1.5" for a fix that was backported.
// A range is >=V, <=V, V - V or V, and a version without a patch number stands for all of its patches. The empty set has every release.
type Releases = release.Set

// Difference is what some Releases do instead of what a spec's title says, as a sentence in Behaviour.
type Difference = catalog.Difference

// KnownIssue is an upstream bug: its Number in kubernetes-sigs/karpenter if it has one there, a Summary, the Releases that have it, and the Symptom,
// a regular expression for the reason with which the spec then fails. Any other failure is a failure.
// A pass is pointed out, unless the bug is a Race.
type KnownIssue = catalog.KnownIssue

// Gate is one of Karpenter's feature gates.
type Gate = release.Gate

// The feature gates.
const (
	CapacityBuffer            = release.CapacityBuffer
	NodeOverlay               = release.NodeOverlay
	NodeRepair                = release.NodeRepair
	PodDeletionCostManagement = release.PodDeletionCostManagement
	ReservedCapacity          = release.ReservedCapacity
	SpotToSpotConsolidation   = release.SpotToSpotConsolidation
	StaticCapacity            = release.StaticCapacity
	TerminateFirstDrift       = release.TerminateFirstDrift
	TerminateFirstRepair      = release.TerminateFirstRepair
)

// On reports whether the Karpenter under test is one of these releases. A checkout counts as the newest release that plumbline knows.
// The answer goes into the results, from which diff tells that two runs asserted different things.
// In an upgrade it asks about the release that runs at that moment.
func (s *Scenario) On(releases Releases) bool {
	ginkgo.GinkgoHelper()
	if err := releases.Validate(); err != nil {
		s.must(mistake(err.Error()))
	}
	on := releases.Has(s.attempt.RunningCore())
	s.attempt.NoteBoundary(releases, on)
	return on
}

// OnKubernetes reports whether the cluster's Kubernetes is one of these releases, written as those of Karpenter are.
func (s *Scenario) OnKubernetes(releases Releases) bool {
	ginkgo.GinkgoHelper()
	if err := releases.Validate(); err != nil {
		s.must(mistake(err.Error()))
	}
	return releases.Has(s.attempt.Running().Kubernetes)
}
