package explore

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/fixtures"
)

var (
	instanceTypes = []string{fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs, fixtures.TypeWith8CPUs}
	capacityTypes = []string{karpv1.CapacityTypeOnDemand, karpv1.CapacityTypeSpot, karpv1.CapacityTypeReserved}
	policies      = []karpv1.ConsolidationPolicy{"", karpv1.ConsolidationPolicyWhenEmpty, karpv1.ConsolidationPolicyWhenEmptyOrUnderutilized}
	reasons       = []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized}
)

type generator struct{ *rand.Rand }

func (d generator) pick[T any](choices ...T) T { return choices[d.IntN(len(choices))] }

// Generate returns the same case for the same seed.
func Generate(seed uint64) Case {
	d := generator{rand.New(rand.NewPCG(seed, 0))}
	c := Case{SchemaVersion: schemaVersion, Seed: seed, Reserved: d.pick(0, 1, 2)}
	for i := range d.pick(1, 2, 2, 3) {
		c.Pools = append(c.Pools, d.pool("pool-"+string(rune('a'+i))))
	}
	for i := range d.pick(1, 2, 3) {
		c.Workloads = append(c.Workloads, d.workload("app-"+strconv.Itoa(i+1), d.pick(append(c.targets(atPool), "")...)))
	}
	var weighted []Verb
	for _, verb := range slices.Sorted(maps.Keys(verbs)) {
		weighted = append(weighted, slices.Repeat([]Verb{verb}, verbs[verb].weight)...)
	}
	for range 4 + d.IntN(7) {
		verb := d.pick(weighted...)
		// Karpenter looks every 10 s, so some actions must land within a pass, and others after what one began.
		c.Actions = append(c.Actions, Action{AfterSeconds: d.pick(0, 1, 3, 6, 12, 22), Do: verb, Target: d.pick(c.targets(verbs[verb].aim)...), Number: d.pick(verbs[verb].numbers...)})
	}
	return c
}

// pool always allows on-demand, so that its pods can run once the actions have stopped.
func (d generator) pool(name string) Pool {
	nodes := []string{"0", "1", "1", "2", "30%", "100%"}
	pool := Pool{
		Name: name, InstanceTypes: slices.Clone(instanceTypes[:1+d.IntN(len(instanceTypes))]),
		CapacityTypes: slices.Clone(d.pick(capacityTypes[:1], capacityTypes[:2], capacityTypes)),
		Budgets:       []Budget{{Nodes: d.pick(nodes...)}},
		Policy:        d.pick(policies...), ExpireAfterSeconds: d.pick(0, 0, 0, 60), GraceSeconds: d.pick(0, 0, 20),
	}
	if d.pick(true, false) {
		pool.Budgets = append(pool.Budgets, Budget{Nodes: d.pick(nodes...), Reason: d.pick(reasons...)})
	}
	if pool.Policy != "" {
		pool.ConsolidateAfterSeconds = d.pick(0, 0, 5)
	}
	return pool
}

func (d generator) workload(name, pool string) Workload {
	workload := Workload{
		Name: name, Pool: pool, Replicas: d.pick(1, 2, 3, 4), MilliCPU: d.pick(100, 600, 1200), OnePerNode: d.pick(true, false),
		GraceSeconds: d.pick(1, 2, 6), ReadyAfterSeconds: d.pick(0, 0, 3),
	}
	switch d.IntN(3) {
	case 0:
		workload.MinAvailable = d.pick("1", "2", "50%", "100%")
	case 1:
		workload.MaxUnavailable = d.pick("0", "1", "25%")
	}
	return workload
}
