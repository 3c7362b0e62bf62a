package conformance

// No spec here needs an audit log, quick nodes or a simulated cloud, which a provider's own cluster may lack. Those of core are for every release.
var profiles = []Profile{
	{"core", []string{
		"api/defaults", "api/disruption-validation", "api/required-and-immutable", "api/requirement-validation", "api/restricted-labels",
		"budgets/by-reason", "budgets/deleting-node-consumes", "budgets/most-restrictive-wins", "budgets/zero-blocks-all",
		"consolidation/consolidate-after", "consolidation/deletes-underutilized", "consolidation/empty", "consolidation/keeps-full-nodes",
		"consolidation/multi-node", "consolidation/not-before-initialized", "consolidation/respects-selectors", "consolidation/when-empty-spares-busy",
		"do-not-disrupt/node-blocks",
		"drift/behavioural-fields-ignored", "drift/hash-version", "drift/template-fields", "drift/waits-for-stuck-replacement",
		"events/disruption-sequence",
		"lifecycle/standalone-claim", "lifecycle/startup-taints",
		"limits/cpu-caps-pool", "limits/replacement-overshoots",
		"metrics/lifecycle-counters", "metrics/pool-usage",
		"operator/idempotent", "operator/self-heals",
		"provisioning/launches-for-pending-pod", "provisioning/no-type-fits", "provisioning/not-for-deleted-pool", "provisioning/reuses-in-flight-node", "provisioning/template-propagates",
		"scheduling/custom-labels", "scheduling/host-ports", "scheduling/taints-isolate-pools",
		"status/observed-generation",
		"tgp/lets-drift-pass-blockers", "tgp/not-for-consolidation",
		"weights/highest-first",
	}},
	{"class-drift", []string{"drift/class-edit"}},
	{"gpus", []string{"gpu/only-when-asked", "gpu/quota"}},
	{"repair", []string{"repair/waits-out-toleration"}},
	{"reservations", []string{"reserved/consolidates-into", "reserved/on-demand-selector-skips", "reserved/preferred"}},
	{"spot", []string{"consolidation/replaces-with-cheaper", "spot/preferred"}},
	{"static-pools", []string{"static/beside-dynamic", "static/holds-replicas", "static/node-limit"}},
	{"zones", []string{
		"drift/requirements", "preferences/respected-then-relaxed", "scheduling/pod-affinity", "scheduling/spread-min-domains",
		"scheduling/topology-spread", "scheduling/zone-anti-affinity", "weights/falls-back",
	}},
}
