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

// simpler lists the cases that lack one feature of a part.
func (c Case) simpler() []Case {
	edits := []func(*Case){func(c *Case) { c.Reserved = 0 }}
	for i := range c.Pools {
		edits = append(edits,
			func(c *Case) { c.Pools[i].Policy, c.Pools[i].ConsolidateAfterSeconds = "", 0 },
			func(c *Case) { c.Pools[i].ExpireAfterSeconds = 0 },
			func(c *Case) { c.Pools[i].GraceSeconds = 0 },
			func(c *Case) { c.Pools[i].Budgets = c.Pools[i].Budgets[:max(len(c.Pools[i].Budgets)-1, 0)] })
	}
	for i := range c.Workloads {
		edits = append(edits,
			func(c *Case) { c.Workloads[i].MinAvailable, c.Workloads[i].MaxUnavailable = "", "" },
			func(c *Case) { c.Workloads[i].Replicas = (c.Workloads[i].Replicas + 1) / 2 })
	}
	return lo.Map(edits, func(edit func(*Case), _ int) Case { return c.with(edit) })
}

// with edits a copy. An edit may shorten a NodePool's lists, but not write to them.
func (c Case) with(edit func(*Case)) Case {
	c.Pools, c.Workloads, c.Actions = slices.Clone(c.Pools), slices.Clone(c.Workloads), slices.Clone(c.Actions)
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
		c.Actions = slices.DeleteFunc(c.Actions, func(a Action) bool { return !slices.Contains(c.targets(verbs[a.Do].aim), a.Target) })
	})
}
