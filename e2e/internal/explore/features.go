package explore

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// feature is a part of Karpenter's API that a case may use, in one NodePool or workload or as a whole.
type feature struct {
	name     string
	releases release.Set
	kwokOnly bool
	add      func(d generator, c *Case, pool *Pool, workload *Workload)
}

var (
	zones    = []string{fixtures.Zone, fixtures.ZoneB, fixtures.ZoneC}
	gpuTypes = []string{gpu.TypeWith1, gpu.TypeWith2}
	ports    = []int{8080, 8080, 9090}
)

// awsRepairWait outlasts the 30 minutes for which the AWS provider tolerates a Node that is not Ready.
const awsRepairWait = 31 * 60

var features = []feature{
	{name: "pool requirements", add: func(d generator, _ *Case, pool *Pool, _ *Workload) {
		pool.Requirements = slices.Concat(pool.Requirements, d.poolRequirements())
	}},
	{name: "minValues", add: func(d generator, _ *Case, pool *Pool, _ *Workload) {
		flexible := karpv1.NodeSelectorRequirementWithMinValues{Key: d.pick(corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone), Operator: corev1.NodeSelectorOpExists, MinValues: new(d.pick(1, 2, 3))}
		pool.InstanceTypes, pool.Requirements = lo.Union(pool.InstanceTypes, instanceTypes), append(slices.Clip(pool.Requirements), flexible)
	}},
	{name: "node affinity", add: func(d generator, _ *Case, _ *Pool, workload *Workload) { workload.Requires = d.podRequirements() }},
	{name: "preferences", add: func(d generator, _ *Case, _ *Pool, workload *Workload) { workload.Prefers = d.podRequirements() }},
	{name: "taints", add: func(d generator, _ *Case, pool *Pool, workload *Workload) {
		pool.Tainted, workload.Tolerates = true, d.pick(true, true, false)
	}},
	{name: "weights", add: func(d generator, c *Case, pool *Pool, workload *Workload) {
		pool.Weight, workload.Pool = d.pick(1, 50, 100), ""
		c.Pools[d.IntN(len(c.Pools))].Policy = karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized
	}},
	{name: "limits", add: func(d generator, _ *Case, pool *Pool, _ *Workload) {
		pool.LimitCPU, pool.LimitNodes = d.pick(0, 2, 4, 8), d.pick(0, 1, 2, 3)
	}},
	{name: "consolidation", add: func(d generator, c *Case, pool *Pool, workload *Workload) {
		pool.Policy, pool.Budgets, pool.InstanceTypes = karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized, []Budget{{Nodes: "100%"}}, lo.Union(pool.InstanceTypes, instanceTypes)
		workload.Replicas = d.pick(4, 6)
		d.insert(c, Action{AfterSeconds: 3, Do: "scale", Target: workload.Name, Number: d.pick(1, 2)})
	}},
	{name: "reservations", add: func(d generator, c *Case, pool *Pool, _ *Workload) {
		c.Reserved, pool.CapacityTypes = d.pick(1, 2), capacityTypes
	}},
	{name: "static NodePools", releases: release.StaticCapacity.Releases(), add: func(d generator, c *Case, pool *Pool, _ *Workload) {
		pool.Replicas = d.pick(1, 2)
		d.insert(c, d.action(scalePool, pool.Name))
	}},
	{name: "overlays", releases: ">=1.8", add: func(d generator, c *Case, pool *Pool, _ *Workload) {
		c.Overlays = append(c.Overlays, Overlay{d.pick(pool.InstanceTypes...), d.pick("+10", "+150%", "-60%", "-100%")})
	}},
	{name: "buffers", releases: release.CapacityBuffer.Releases(), add: func(d generator, _ *Case, _ *Pool, workload *Workload) { workload.Buffer = d.pick(1, 2, 3) }},
	{name: "repair", releases: release.NodeRepair.Releases(), add: func(d generator, c *Case, pool *Pool, _ *Workload) {
		c.Repair = true
		// That much churn would take minutes of real time.
		long := !d.isKWOK() && !c.does(wait) && !c.does(expire) && !c.anyPool(func(p Pool) bool { return p.ExpireAfterSeconds > 0 })
		d.insert(c, d.action(breakNode, pool.Name), Action{AfterSeconds: lo.Ternary(long, awsRepairWait, d.pick(25, 45)), Do: wait})
	}},
	{name: "DaemonSets", add: func(d generator, c *Case, _ *Pool, _ *Workload) {
		daemon := Daemon{Name: fmt.Sprint("daemon-", len(c.Daemons)+1), MilliCPU: d.pick(100, 600, 900), HostPort: d.pick(0, 0, d.pick(ports...)), Requires: d.pick(nil, d.podRequirements())}
		c.Daemons = append(c.Daemons, daemon)
	}},
	{name: "spread", add: func(d generator, _ *Case, _ *Pool, workload *Workload) {
		workload.Spread = d.pick(corev1.LabelTopologyZone, corev1.LabelHostname, karpv1.CapacityTypeLabelKey)
	}},
	{name: "pod affinity", add: func(d generator, c *Case, _ *Pool, workload *Workload) {
		workload.Beside = d.pick(c.targets(atWorkload)...)
	}},
	{name: "host ports", add: func(d generator, _ *Case, _ *Pool, workload *Workload) { workload.HostPort = d.pick(ports...) }},
	{name: "volumes", add: func(d generator, _ *Case, _ *Pool, workload *Workload) { workload.VolumeZone = d.pick(zones...) }},
	{name: "GPUs", add: func(d generator, _ *Case, pool *Pool, workload *Workload) {
		pool.InstanceTypes, workload.GPUs, workload.Devices = lo.Union(pool.InstanceTypes, gpuTypes), d.pick(1, 1, 2), 0
	}},
	{name: "DRA", releases: ">=1.14", kwokOnly: true, add: func(d generator, _ *Case, pool *Pool, workload *Workload) {
		pool.InstanceTypes, workload.Devices = lo.Union(pool.InstanceTypes, gpuTypes), d.pick(1, 1, 2)
	}},
	{name: "stale caches", add: func(d generator, c *Case, _ *Pool, _ *Workload) { d.insert(c, d.action(stale, d.pick(watches...))) }},
	{name: "kills after a write", add: func(d generator, c *Case, _ *Pool, _ *Workload) { c.KillAfterWrite = 1 + d.IntN(120) }},
	{name: "NodePool deletion", add: func(d generator, c *Case, pool *Pool, _ *Workload) { d.insert(c, d.action(deletePool, pool.Name)) }},
}

func (t Target) has(releases release.Set) bool { return lo.EveryBy(t.Releases, releases.Has) }

func (t Target) features() []feature {
	return lo.Filter(features, func(f feature, _ int) bool { return t.has(f.releases) && (t.isKWOK() || !f.kwokOnly) })
}

// pairOf goes round the features as a tournament does, so that a short run has each of them too.
func pairOf(seed uint64, all []feature) []feature {
	n := uint64(len(all))
	first, distance := seed%n, 1+seed/n%(n/2)
	return []feature{all[first], all[(first+distance)%n]}
}
