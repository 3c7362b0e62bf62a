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
	atWatch
)

type verbDefinition struct {
	aim aim
	// description is the step's text, with {target} and {number}.
	description string
	// numbers are those that a random case draws from. One that comes twice is twice as likely.
	numbers []int
	// weight is how often a random case has the verb, against the others. One with none comes only with its feature.
	weight   int
	act      func(*executor, context.Context, Action) error
	kwokOnly bool
}

// An index counts among the objects that exist, oldest first, and wraps.
var indexes = []int{0, 1, 2, 3}

// watches are those that a case can hold back.
var watches = []string{"pods", "nodes", "nodeclaims", "nodepools", "poddisruptionbudgets"}

const (
	breakNode  Verb = "break-node"
	deletePool Verb = "delete-pool"
	expire     Verb = "expire"
	kill       Verb = "kill"
	scalePool  Verb = "scale-pool"
	stale      Verb = "stale"
	wait       Verb = "wait"
)

var verbs = map[Verb]verbDefinition{
	"scale":        {atWorkload, "scaling {target} to {number}", []int{0, 1, 2, 4, 6}, 4, (*executor).scale, false},
	"protect":      {atWorkload, "putting do-not-disrupt on pod {number} of {target}", indexes, 1, (*executor).protect, false},
	"delete-pod":   {atWorkload, "deleting pod {number} of {target}", indexes, 1, (*executor).deletePod, false},
	"drift":        {atPool, "drifting {target}", []int{0}, 4, (*executor).drift, false},
	expire:         {atPool, "giving the new nodes of {target} {number} s to live", []int{30, 45, 60}, 1, (*executor).expire, false},
	"budget":       {atPool, "setting the budget of {target} to {number}", []int{0, 1, 2}, 1, (*executor).setBudget, false},
	"delete-claim": {atPool, "deleting NodeClaim {number} of {target}", indexes, 2, (*executor).deleteClaim, false},
	"delete-node":  {atPool, "deleting Node {number} of {target}", indexes, 1, (*executor).deleteNode, false},
	"new-image":    {atNothing, "releasing a new image", []int{0}, 1, (*executor).releaseImage, true},
	"run-out":      {atCapacityType, "running out of {target} capacity", []int{0}, 2, (*executor).runOut, true},
	"restock":      {atNothing, "ending every shortage", []int{0}, 1, (*executor).restock, true},
	kill:           {atNothing, "killing Karpenter for {number} s", []int{0, 3, 10}, 2, (*executor).kill, false},
	"api-errors":   {atNothing, "failing half of Karpenter's writes for {number} s", []int{5, 10, 20}, 2, (*executor).failWrites, false},
	stale:          {atWatch, "holding back Karpenter's watch of {target} for {number} s", []int{3, 12, 25}, 0, (*executor).holdWatch, false},
	breakNode:      {atPool, "making Node {number} of {target} NotReady", indexes, 0, (*executor).breakNode, false},
	scalePool:      {atPool, "giving {target} {number} replicas, if it is static", []int{0, 1, 3}, 0, (*executor).scalePool, false},
	deletePool:     {atPool, "deleting {target}", []int{0}, 0, (*executor).deletePool, false},
	wait:           {atNothing, "going on", []int{0}, 0, func(*executor, context.Context, Action) error { return nil }, false},
}

func (c Case) targets(at aim) []string {
	switch at {
	case atPool:
		return lo.Map(c.Pools, func(pool Pool, _ int) string { return pool.Name })
	case atWorkload:
		return lo.Map(c.Workloads, func(workload Workload, _ int) string { return workload.Name })
	case atCapacityType:
		return capacityTypes
	case atWatch:
		return watches
	case atNothing:
	}
	return []string{""}
}
