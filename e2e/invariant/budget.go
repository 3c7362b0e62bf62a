package invariant

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var disruptionReasons = []karpv1.DisruptionReason{
	karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized, unhealthy,
}

// judgeBudgets wants every disruption to have had room in its NodePool's budgets.
func (r *run) judgeBudgets() {
	// A command that fails half-way leaves marks that Karpenter does not count, so one that was cancelled never used a budget.
	type number struct {
		pool *pool
		n    int
	}
	cancelled, cancelledUntil := map[*pool]int{}, map[number]int{}
	for _, d := range r.started {
		p := d.machine.pool
		seen := d.counts
		seen.leaving = max(seen.leaving-cancelled[p], 0)
		r.judgeBudget(d, seen)
		if d.cancelledAfter != 0 {
			cancelled[p]++
			cancelledUntil[number{p, d.cancelledAfter}]++
		}
		cancelled[p] -= cancelledUntil[number{p, d.number}]
	}
}

func (r *run) judgeBudget(d *disruption, seen nodeCounts) {
	if len(d.budgets) == 0 || d.exemptFromBudgets() {
		return
	}
	reasons := []karpv1.DisruptionReason{d.reason}
	if d.reason == "" {
		reasons = lo.Filter(disruptionReasons, func(reason karpv1.DisruptionReason, _ int) bool { return d.mayBe(reason) })
	}
	// Schedules change only on whole minutes.
	var moments []time.Time
	for moment := d.startTime.Add(-r.lag); !moment.After(d.startTime); moment = moment.Truncate(time.Minute).Add(time.Minute) {
		moments = append(moments, moment)
	}
	var allowed, unready int
	var binding karpv1.Budget
	for _, reason := range reasons {
		// Repair is for unready nodes, so they do not use up its budget.
		unready = lo.Ternary(reason == unhealthy, 0, seen.unready)
		for _, budgets := range d.budgets {
			for _, moment := range moments {
				allowed, binding = allowance(budgets, reason, seen.size, moment)
				if seen.leaving+unready < allowed {
					return
				}
			}
		}
	}
	r.report(d.start, Budget, d.machine.ref,
		fmt.Sprintf("to be disrupted only within the budgets of NodePool %s", d.machine.pool.name),
		fmt.Sprintf("Karpenter began to disrupt it (%s) when the budget of %q allowed %d of the NodePool's %d nodes, with %d already being disrupted or deleted and %d not ready",
			cmp.Or(d.reason, "no reason given"), binding.Nodes, allowed, seen.size, seen.leaving, unready))
}

// allowance returns how many nodes may be disrupted at once, and the budget that says so.
// It does not call Karpenter's own code for this, where a mistake would pass for the rule.
func allowance(budgets []karpv1.Budget, reason karpv1.DisruptionReason, size int, now time.Time) (allowed int, binding karpv1.Budget) {
	allowed = math.MaxInt
	for _, budget := range budgets {
		if budget.Reasons != nil && !slices.Contains(budget.Reasons, reason) || !active(budget, now) {
			continue
		}
		number, percent := strings.CutSuffix(budget.Nodes, "%")
		nodes, _ := strconv.Atoi(number) // the CRD admits only digits
		if percent {
			nodes = (nodes*size + 99) / 100
		}
		if nodes < allowed {
			allowed, binding = nodes, budget
		}
	}
	return allowed, binding
}

// active reports whether a budget has no schedule, or one that fired within its duration.
func active(budget karpv1.Budget, now time.Time) bool {
	if budget.Schedule == nil || budget.Duration == nil {
		return true
	}
	schedule, err := cron.ParseStandard("TZ=UTC " + *budget.Schedule)
	if err != nil {
		return true // Karpenter then allows nothing at all
	}
	fired := schedule.Next(now.Add(-budget.Duration.Duration))
	return !fired.IsZero() && !fired.After(now)
}
