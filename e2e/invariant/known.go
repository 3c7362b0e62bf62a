package invariant

import (
	"regexp"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// knownBug is an upstream bug that breaks a rule in histories that are about something else. [CheckOnly] still reports it.
type knownBug struct {
	rule     string
	releases release.Set
	// symptom matches "expected ..., but ...".
	symptom *regexp.Regexp
}

var knownBugs = []knownBug{
	// #2344
	{NoStaleSeries, "", regexp.MustCompile(`^expected karpenter_nodepools_(allowed_disruptions|nodes_consuming_budgets) `)},
	// known/ranking-gauge-outlives-pool
	{NoStaleSeries, "", regexp.MustCompile(`^expected karpenter_pod_deletion_cost_nodes_with_pending_annotation_writes `)},
	// #3153
	{GaugesAgree, "", regexp.MustCompile(`^expected karpenter_pods_(provisioning_)?unbound_time_seconds to have no series for a pod that has ended`)},
	// #2259
	{GaugesAgree, "<=1.5", regexp.MustCompile(`^expected karpenter_pods_(provisioning_)?unstarted_time_seconds to have no series for a pod that has ended`)},
	// #3120
	{GaugesAgree, "<=1.14", regexp.MustCompile(`^expected karpenter_pods_(provisioning_)?scheduling_undecided_time_seconds to have no series for a pod that has ended`)},
	// #2403 and #2971
	{NotNegative, "<=1.11", regexp.MustCompile(`^expected karpenter_pods_\w+_duration_seconds never to be negative`)},
	// #3198
	{BoundedLaunches, ">=1.8", regexp.MustCompile(`for the static NodePool .* in a row had failed to launch`)},
	{Progress, "", regexp.MustCompile(`while the launches of another NodePool were failing$`)},
	// #2999
	{ValidRequests, "1.6 - 1.14.1", regexp.MustCompile(`NodeClaim.* is invalid: .*requirements with 'minValues' must have at least that many values`)},
	// #3032
	{ValidRequests, "1.0.0 - 1.0.8 || 1.1.0 - 1.1.4 || 1.2 - 1.4 || 1.5.0 - 1.5.4 || 1.6.0 - 1.6.3 || 1.7 - 1.10 || 1.11.0 - 1.11.1 || 1.12.0", regexp.MustCompile(`with gracePeriodSeconds `)},
}

func isKnownBug(v Violation, ran []string) bool {
	return slices.ContainsFunc(knownBugs, func(bug knownBug) bool {
		return bug.rule == v.Invariant && slices.ContainsFunc(ran, bug.releases.Has) && bug.symptom.MatchString("expected "+v.Expected+", but "+v.Observed)
	})
}
