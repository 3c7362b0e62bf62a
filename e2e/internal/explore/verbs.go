package explore

import (
	"context"

	"github.com/samber/lo"
)

// Verb is a type of action.
type Verb string

// aim is what a verb's target names.
type aim int

const (
	atNothing aim = iota
	atPool
	atWorkload
	atCapacityType
)

type verbDefinition struct {
	aim aim
	// description is the step's text, with {target} and {number}.
	description string
	// numbers are those that a random case draws from. One that comes twice is twice as likely.
	numbers []int
	// weight is how often a random case has the verb, against the others.
	weight int
	act    func(*executor, context.Context, Action) error
}

// An index counts among the objects that exist, oldest first, and wraps.
var indexes = []int{0, 1, 2, 3}

const (
	expire Verb = "expire"
	kill   Verb = "kill"
)

var verbs = map[Verb]verbDefinition{
	"scale":        {atWorkload, "scaling {target} to {number}", []int{0, 1, 2, 4, 6}, 4, (*executor).scale},
	"protect":      {atWorkload, "putting do-not-disrupt on pod {number} of {target}", indexes, 1, (*executor).protect},
	"delete-pod":   {atWorkload, "deleting pod {number} of {target}", indexes, 1, (*executor).deletePod},
	"drift":        {atPool, "drifting {target}", []int{0}, 4, (*executor).drift},
	expire:         {atPool, "giving the new nodes of {target} {number} s to live", []int{30, 45, 60}, 1, (*executor).expire},
	"budget":       {atPool, "setting the budget of {target} to {number}", []int{0, 1, 2}, 1, (*executor).setBudget},
	"delete-claim": {atPool, "deleting NodeClaim {number} of {target}", indexes, 2, (*executor).deleteClaim},
	"delete-node":  {atPool, "deleting Node {number} of {target}", indexes, 1, (*executor).deleteNode},
	"new-image":    {atNothing, "releasing a new image", []int{0}, 1, (*executor).releaseImage},
	"run-out":      {atCapacityType, "running out of {target} capacity", []int{0}, 2, (*executor).runOut},
	"restock":      {atNothing, "ending every shortage", []int{0}, 1, (*executor).restock},
	kill:           {atNothing, "killing Karpenter for {number} s", []int{0, 3, 10}, 2, (*executor).kill},
	"api-errors":   {atNothing, "failing half of Karpenter's writes for {number} s", []int{5, 10, 20}, 2, (*executor).failWrites},
}

func (c Case) targets(at aim) []string {
	switch at {
	case atPool:
		return lo.Map(c.Pools, func(pool Pool, _ int) string { return pool.Name })
	case atWorkload:
		return lo.Map(c.Workloads, func(workload Workload, _ int) string { return workload.Name })
	case atCapacityType:
		return capacityTypes
	case atNothing:
	}
	return []string{""}
}
