package metric

import (
	"slices"
	"strings"

	"golang.org/x/mod/semver"
)

// Change is a value of a label that a release replaced.
type Change struct {
	// Since is the release of the core, or for the provider's labels of the provider.
	Since string
	// Metrics is empty for all of them.
	Metrics []string
	Label   string
	Was     string
	// Now is empty if no one value took its place.
	Now string
	// Advice is for such a change.
	Advice string
	// Spec demonstrates it.
	Spec string
}

func lowerCased(since string, metrics ...string) (changes []Change) {
	for _, reason := range []string{"Drifted", "Empty", "Underutilized", "Expired"} {
		changes = append(changes, Change{Since: since, Metrics: metrics, Label: "reason", Was: reason, Now: strings.ToLower(reason), Spec: "metrics/reason-label-case"})
	}
	return changes
}

const (
	disrupted     = prefix + "nodeclaims_disrupted_total"
	queueFailures = prefix + "voluntary_disruption_queue_failures_total"
	byDecision    = "match the label decision instead"
)

var changes = slices.Concat(
	lowerCased("v1.1.5", disrupted, queueFailures),
	lowerCased("v1.15", prefix+"nodepools_allowed_disruptions", prefix+"nodepools_nodes_consuming_budgets"),
	[]Change{
		{Since: "v1.2", Label: "controller", Was: "nodeclass.status", Now: "nodeclass", Spec: "aws/nodeclass-controller-metric"},
		{Since: "v1.2", Label: "controller", Was: "nodeclass.termination", Now: "nodeclass", Spec: "aws/nodeclass-controller-metric"},
		{Since: "v1.7", Metrics: []string{disrupted}, Label: "reason", Was: "liveness", Now: "registration_timeout", Spec: "lifecycle/registration-timeout"},
		{Since: "v1.15", Metrics: []string{queueFailures}, Label: "consolidation_type", Was: "delete", Advice: byDecision},
		{Since: "v1.15", Metrics: []string{queueFailures}, Label: "consolidation_type", Was: "replace", Advice: byDecision},
		{Since: "v1.15", Metrics: []string{prefix + "cloudprovider_errors_total"}, Label: "error", Was: "", Now: "unknown"},
	},
)

// Changes returns those to a metric's labels up to a release.
func Changes(name, version string) []Change {
	return slices.DeleteFunc(slices.Clone(changes), func(c Change) bool {
		return semver.Compare(version, c.Since) < 0 || len(c.Metrics) > 0 && !slices.Contains(c.Metrics, name)
	})
}
