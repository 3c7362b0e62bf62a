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

type generator struct {
	*rand.Rand
	Target
}

func newGenerator(seed uint64, target Target) generator {
	return generator{rand.New(rand.NewPCG(seed, 0)), target}
}

func (d generator) pick[T any](choices ...T) T { return choices[d.IntN(len(choices))] }

// Generate returns the same case for the same seed and target. Consecutive seeds go through every pair of the features that the target has.
func Generate(seed uint64, target Target) Case {
	d := newGenerator(seed, target)
	c := Case{SchemaVersion: schemaVersion, Seed: seed}
	for i := range d.pick(1, 2, 2, 3) {
		c.Pools = append(c.Pools, d.pool("pool-"+string(rune('a'+i))))
	}
	for i := range d.pick(1, 2, 3) {
		c.Workloads = append(c.Workloads, d.workload("app-"+strconv.Itoa(i+1), d.pick(append(c.targets(atPool), "", "")...)))
	}
	for range 2 + d.IntN(5) {
		c.Actions = append(c.Actions, d.anyAction(c))
	}
	// The pair meets in one NodePool and one workload that may run there.
	if c.Workloads[0].Pool != "" {
		c.Workloads[0].Pool = c.Pools[0].Name
	}
	for _, f := range pairOf(seed, d.features()) {
		f.add(d, &c, &c.Pools[0], &c.Workloads[0])
	}
	for range d.pick(0, 0, 1, 2) {
		d.addFeature(&c)
	}
	return c
}

// Vary returns a case that is like one which reached new code.
func Vary(like Case, seed uint64, target Target) Case {
	d := newGenerator(seed, target)
	c := like.with(func(c *Case) { c.Seed = seed })
	for range d.pick(1, 2) {
		d.addFeature(&c)
	}
	if len(c.Actions) > 0 {
		c.Actions[d.IntN(len(c.Actions))] = d.anyAction(c)
	}
	// A line of variations would grow without end.
	if c.validate() != nil || len(c.Actions) > maxVariedActions {
		return Generate(seed, target)
	}
	return c
}

const maxVariedActions = 12

func (d generator) addFeature(c *Case) {
	d.pick(d.features()...).add(d, c, &c.Pools[d.IntN(len(c.Pools))], &c.Workloads[d.IntN(len(c.Workloads))])
}

func (d generator) anyAction(c Case) Action {
	var weighted []Verb
	for _, verb := range slices.Sorted(maps.Keys(verbs)) {
		if d.isKWOK() || !verbs[verb].kwokOnly {
			weighted = append(weighted, slices.Repeat([]Verb{verb}, verbs[verb].weight)...)
		}
	}
	verb := d.pick(weighted...)
	return d.action(verb, d.pick(c.targets(verbs[verb].aim)...))
}

// action may land within one of Karpenter's passes, which come every 10 s, or after what one began.
func (d generator) action(verb Verb, target string) Action {
	return Action{AfterSeconds: d.pick(0, 1, 3, 6, 12, 22), Do: verb, Target: target, Number: d.pick(verbs[verb].numbers...)}
}

func (d generator) insert(c *Case, actions ...Action) {
	c.Actions = slices.Insert(c.Actions, d.IntN(len(c.Actions)+1), actions...)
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
