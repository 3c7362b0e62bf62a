// Package budget says what a NodePool's disruption budgets allow over time.
// Karpenter's own code gives every answer. This package only chooses the moments at which to ask.
package budget

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Unlimited is what Karpenter allows when no budget is active.
const Unlimited = math.MaxInt32

// moment is a clock that stands still. Karpenter's budgets ask it only for the time.
type moment struct {
	clock.RealClock
	now time.Time
}

func (m moment) Now() time.Time { return m.now }

// Allowed is how many of a NodePool's nodes a reason may disrupt at a moment.
func Allowed(budgets []karpv1.Budget, at time.Time, nodes int, reason karpv1.DisruptionReason) int {
	pool := karpv1.NodePool{Spec: karpv1.NodePoolSpec{Disruption: karpv1.Disruption{Budgets: budgets}}}
	return pool.MustGetAllowedDisruptions(moment{now: at}, nodes, reason)
}

// IsActive reports whether a budget's window is open at a moment. Its schedule must be valid.
func IsActive(budget karpv1.Budget, at time.Time) bool {
	active, _ := budget.IsActive(moment{now: at}) // only an invalid schedule fails
	return active
}

// ScheduleError is what Karpenter's cron parser has against a budget's schedule, if anything.
func ScheduleError(budget karpv1.Budget) error {
	if budget.Schedule == nil {
		return nil
	}
	_, err := parse(budget)
	return err
}

func parse(budget karpv1.Budget) (cron.Schedule, error) {
	return cron.ParseStandard("TZ=UTC " + lo.FromPtr(budget.Schedule))
}

// changes yields from, and each later moment before to at which a window may open or close.
func changes(budgets []karpv1.Budget, from, to time.Time) iter.Seq[time.Time] {
	type edge struct {
		schedule cron.Schedule
		// delay is zero for a window's opening, and its duration for its close.
		delay time.Duration
		next  time.Time
	}
	return func(yield func(time.Time) bool) {
		var edges []edge
		for _, budget := range budgets {
			if schedule, err := parse(budget); err == nil && budget.Duration != nil {
				edges = append(edges, edge{schedule, 0, from}, edge{schedule, budget.Duration.Duration, from})
			}
		}
		for now := from; now.Before(to) && yield(now); {
			soonest := to
			for i := range edges {
				e := &edges[i]
				if !e.next.After(now) {
					// A schedule that never fires, such as 30 February, gives the zero time.
					hit := e.schedule.Next(now.UTC().Add(-e.delay))
					e.next = lo.Ternary(hit.IsZero(), to, hit.Add(e.delay))
				}
				if e.next.Before(soonest) {
					soonest = e.next
				}
			}
			now = soonest
		}
	}
}

// NextAllowing returns the first moment before a limit at which a reason may disrupt more than so many of a NodePool's nodes, or else the zero time.
func NextAllowing(budgets []karpv1.Budget, from, to time.Time, nodes, more int, reason karpv1.DisruptionReason) time.Time {
	for at := range changes(budgets, from, to) {
		if Allowed(budgets, at, nodes, reason) > more {
			return at
		}
	}
	return time.Time{}
}

// everAllows reports whether, at some moment, a reason is allowed a number of nodes that matches.
// The year is fixed, so that no answer depends on today's date.
func everAllows(budgets []karpv1.Budget, reason karpv1.DisruptionReason, matches func(nodes int) bool) bool {
	const anyNodes = 100
	leapYear := time.Date(2028, time.January, 1, 0, 0, 0, 0, time.UTC)
	end := leapYear.AddDate(1, 0, 0)
	if !slices.ContainsFunc(budgets, namesDates) {
		end = leapYear.AddDate(0, 0, 7)
	}
	for at := range changes(budgets, leapYear, end) {
		if matches(Allowed(budgets, at, anyNodes, reason)) {
			return true
		}
	}
	return false
}

// namesDates is false for a budget whose weeks are all alike.
func namesDates(budget karpv1.Budget) bool {
	// The parser marks a field that was written as a star.
	const star = 1 << 63
	schedule, _ := parse(budget) // one without a schedule names none
	fields, parsed := schedule.(*cron.SpecSchedule)
	return parsed && fields.Dom&fields.Month&star == 0
}

// AppliesTo reports whether Karpenter counts a budget for a reason.
func AppliesTo(budget karpv1.Budget, reason karpv1.DisruptionReason) bool {
	return Allowed([]karpv1.Budget{{Nodes: "0", Reasons: budget.Reasons}}, time.Time{}, 1, reason) == 0
}

// IsZero reports whether a budget allows no node while it is active.
func IsZero(budget karpv1.Budget) bool {
	return Allowed([]karpv1.Budget{{Nodes: budget.Nodes}}, time.Time{}, 1, karpv1.DisruptionReasonDrifted) == 0
}

// AlwaysClosed reports whether some budget of zero blocks a reason at every moment. The schedules must be valid.
func AlwaysClosed(budgets []karpv1.Budget, reason karpv1.DisruptionReason) bool {
	zeros := lo.Filter(budgets, func(b karpv1.Budget, _ int) bool { return IsZero(b) })
	return !everAllows(deciding(zeros, reason), reason, func(nodes int) bool { return nodes > 0 })
}

// OpenOutsideWindows reports whether a reason has budgets, and yet none of them is active at some moment. The schedules must be valid.
func OpenOutsideWindows(budgets []karpv1.Budget, reason karpv1.DisruptionReason) bool {
	budgets = deciding(budgets, reason)
	scheduled := slices.ContainsFunc(budgets, func(b karpv1.Budget) bool { return b.Schedule != nil })
	return scheduled && everAllows(budgets, reason, func(nodes int) bool { return nodes == Unlimited })
}

// deciding keeps the budgets that settle whether any is active for a reason: one without a schedule does so alone.
func deciding(budgets []karpv1.Budget, reason karpv1.DisruptionReason) []karpv1.Budget {
	budgets = lo.Filter(budgets, func(b karpv1.Budget, _ int) bool { return AppliesTo(b, reason) })
	if constant, found := lo.Find(budgets, func(b karpv1.Budget) bool { return b.Schedule == nil }); found {
		return []karpv1.Budget{constant}
	}
	return budgets
}
