package explore

import (
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
)

// Shrink returns the lightest case that it finds to fail as c does. It passes fails up to atOnce cases at a time, and stops once that returns no result.
func Shrink(c Case, atOnce int, fails func([]Case) []bool) Case {
	var tried []Case
	for {
		untried := slices.DeleteFunc(c.smaller(), func(candidate Case) bool { return slices.ContainsFunc(tried, candidate.equals) })
		batch := untried[:min(atOnce, len(untried))]
		if len(batch) == 0 {
			return c
		}
		failed := fails(batch)
		if len(failed) == 0 {
			return c
		}
		tried = append(tried, batch...)
		for i, candidate := range batch[:len(failed)] {
			if failed[i] && candidate.IsLighterThan(c) {
				c = candidate
			}
		}
	}
}

func (c Case) equals(other Case) bool { return equality.Semantic.DeepEqual(c, other) }

// smaller lists lighter cases. A case takes minutes to run, so the largest cuts come first.
func (c Case) smaller() []Case {
	half := len(c.Actions) / 2
	candidates := []Case{c.keeping(0, 0), c.keeping(0, half), c.keeping(half, len(c.Actions))}
	for _, workload := range c.Workloads {
		candidates = append(candidates, c.around(workload))
	}
	for i := range c.Actions {
		candidates = append(candidates, c.keeping(i, i+1))
	}
	for i, action := range c.Actions {
		candidates = append(candidates, c.with(func(c *Case) {
			// The later actions keep their times.
			c.Actions = slices.Delete(c.Actions, i, i+1)
			if i < len(c.Actions) {
				c.Actions[i].AfterSeconds += action.AfterSeconds
			}
		}))
	}
	for _, name := range slices.Concat(c.targets(atPool), c.targets(atWorkload)) {
		candidates = append(candidates, c.without(name))
	}
	var lighter []Case
	for _, candidate := range append(candidates, c.simpler()...) {
		if candidate.IsLighterThan(c) && candidate.validate() == nil && !slices.ContainsFunc(lighter, candidate.equals) {
			lighter = append(lighter, candidate)
		}
	}
	return lighter
}

var simplerPools = []func(*Pool){
	func(p *Pool) { p.Policy, p.ConsolidateAfterSeconds = "", 0 },
	func(p *Pool) { p.ExpireAfterSeconds = 0 },
	func(p *Pool) { p.GraceSeconds = 0 },
	func(p *Pool) { p.Budgets = lo.DropRight(p.Budgets, 1) },
	func(p *Pool) { p.Requirements = lo.DropRight(p.Requirements, 1) },
	func(p *Pool) { p.Requirements = lo.Drop(p.Requirements, 1) },
	func(p *Pool) { p.LimitCPU, p.LimitNodes = 0, 0 },
	func(p *Pool) { p.Weight, p.Tainted = 0, false },
	func(p *Pool) { p.Replicas = 0 },
}

var simplerWorkloads = []func(*Workload){
	func(w *Workload) { w.MinAvailable, w.MaxUnavailable = "", "" },
	func(w *Workload) { w.Replicas = (w.Replicas + 1) / 2 },
	func(w *Workload) { w.Requires = nil },
	func(w *Workload) { w.Prefers = nil },
	func(w *Workload) { w.OnePerNode = false },
	func(w *Workload) { w.Spread = "" },
	func(w *Workload) { w.Beside = "" },
	func(w *Workload) { w.HostPort, w.VolumeZone = 0, "" },
	func(w *Workload) { w.GPUs, w.Devices = 0, 0 },
	func(w *Workload) { w.Buffer = 0 },
}

// simpler lists the cases that lack one feature of a part.
func (c Case) simpler() []Case {
	edits := []func(*Case){
		func(c *Case) { c.Reserved = 0 }, func(c *Case) { c.Overlays = nil }, func(c *Case) { c.Repair = false }, func(c *Case) { c.KillAfterWrite = 0 },
	}
	for i := range c.Daemons {
		edits = append(edits, func(c *Case) { c.Daemons = slices.Delete(c.Daemons, i, i+1) })
	}
	for i := range c.Pools {
		for _, edit := range simplerPools {
			edits = append(edits, func(c *Case) { edit(&c.Pools[i]) })
		}
	}
	for i := range c.Workloads {
		for _, edit := range simplerWorkloads {
			edits = append(edits, func(c *Case) { edit(&c.Workloads[i]) })
		}
	}
	return lo.Map(edits, func(edit func(*Case), _ int) Case { return c.with(edit) })
}

// with edits a copy. An edit may replace the lists of a NodePool or workload, but not write to them.
func (c Case) with(edit func(*Case)) Case {
	c.Pools, c.Workloads, c.Actions = slices.Clone(c.Pools), slices.Clone(c.Workloads), slices.Clone(c.Actions)
	c.Daemons, c.Overlays = slices.Clone(c.Daemons), slices.Clone(c.Overlays)
	edit(&c)
	return c
}

func (c Case) keeping(from, to int) Case {
	return c.with(func(c *Case) { c.Actions = c.Actions[from:to] })
}

// around keeps one workload, and the NodePools that it can run in.
func (c Case) around(kept Workload) Case {
	others := lo.Without(c.targets(atWorkload), kept.Name)
	if kept.Pool != "" {
		others = append(others, lo.Without(c.targets(atPool), kept.Pool)...)
	}
	return c.without(others...)
}

// without drops NodePools and workloads, and what depends on them.
func (c Case) without(names ...string) Case {
	return c.with(func(c *Case) {
		c.Pools = slices.DeleteFunc(c.Pools, func(pool Pool) bool { return slices.Contains(names, pool.Name) })
		c.Workloads = slices.DeleteFunc(c.Workloads, func(w Workload) bool { return slices.Contains(names, w.Name) || slices.Contains(names, w.Pool) })
		for i, w := range c.Workloads {
			c.Workloads[i].Beside = lo.Ternary(slices.Contains(names, w.Beside), "", w.Beside)
		}
		c.Actions = slices.DeleteFunc(c.Actions, func(a Action) bool { return !slices.Contains(c.targets(verbs[a.Do].aim), a.Target) })
	})
}
