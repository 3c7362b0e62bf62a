// Package metric knows the names and label values that Karpenter's metrics have had, with those of the AWS provider.
package metric

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/mod/semver"
)

// names has a line for each metric, with the minor versions whose source defines it. hack/metrics writes it.
//
//go:embed names.txt
var names string

var releasesOf = sync.OnceValue(func() map[string][]string {
	releases := map[string][]string{}
	for line := range strings.Lines(names) {
		if fields := strings.Fields(line); !strings.HasPrefix(line, "#") {
			releases[fields[0]] = fields[1:]
		}
	}
	return releases
})

// Split takes the suffix off a series of a histogram or a summary, and says whether any release has the metric.
func Split(series string) (name, suffix string, known bool) {
	for _, suffix := range []string{"", "_bucket", "_sum", "_count"} {
		if name, has := strings.CutSuffix(series, suffix); has && releasesOf()[name] != nil {
			return name, suffix, true
		}
	}
	return series, "", false
}

// Exists reports whether a release has a metric.
func Exists(name, version string) bool {
	return slices.Contains(releasesOf()[name], semver.MajorMinor(version)[1:])
}

// Span returns the first and the last minor version that has a known metric.
func Span(name string) (first, last string) {
	releases := releasesOf()[name]
	return releases[0], releases[len(releases)-1]
}

// Of lists a release's metrics.
func Of(version string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(releasesOf())), func(name string) bool { return !Exists(name, version) })
}

// successors has the next name of each metric that was renamed, without karpenter_.
var successors = map[string]string{
	"cloudprovider_instance_type_price_estimate": "cloudprovider_instance_type_offering_price_estimate",

	"disruption_actions_performed_total":                 "voluntary_disruption_decisions_total",
	"disruption_budgets_allowed_disruptions":             "nodepools_allowed_disruptions",
	"disruption_consolidation_timeouts_total":            "voluntary_disruption_consolidation_timeouts_total",
	"disruption_eligible_nodes":                          "voluntary_disruption_eligible_nodes",
	"disruption_evaluation_duration_seconds":             "voluntary_disruption_decision_evaluation_duration_seconds",
	"disruption_replacement_nodeclaim_failures_total":    "voluntary_disruption_queue_failures_total",
	"interruption_deleted_messages":                      "interruption_deleted_messages_total",
	"interruption_message_latency_time_seconds":          "interruption_message_queue_duration_seconds",
	"interruption_received_messages":                     "interruption_received_messages_total",
	"nodeclaims_created":                                 "nodeclaims_created_total",
	"nodeclaims_disrupted":                               "nodeclaims_disrupted_total",
	"nodeclaims_terminated":                              "nodeclaims_terminated_total",
	"nodepool_limit":                                     "nodepools_limit",
	"nodepool_usage":                                     "nodepools_usage",
	"nodes_created":                                      "nodes_created_total",
	"nodes_leases_deleted":                               "nodes_leases_deleted_total",
	"nodes_terminated":                                   "nodes_terminated_total",
	"nodes_termination_time_seconds":                     "nodes_termination_duration_seconds",
	"pods_startup_time_seconds":                          "pods_startup_duration_seconds",
	"provisioner_scheduling_queue_depth":                 "scheduler_queue_depth",
	"provisioner_scheduling_simulation_duration_seconds": "scheduler_scheduling_duration_seconds",

	"ignored_pod_count":                      "scheduler_ignored_pods_count",
	"nodes_eviction_requests_total":          "pods_eviction_requests_total",
	"pods_pods_drained_total":                "pods_drained_total",
	"pods_scheduling_undecided_time_seconds": "pods_provisioning_scheduling_undecided_time_seconds",
}

const prefix = "karpenter_"

// Successor returns what a release calls a metric of an older one, or "" if it has nothing like it.
func Successor(name, version string) string {
	for next := successors[strings.TrimPrefix(name, prefix)]; next != ""; next = successors[next] {
		if Exists(prefix+next, version) {
			return prefix + next
		}
	}
	return ""
}
