package check

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/budget"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

var (
	budgetScheduleInvalid = newRule("budget-schedule-invalid", Error, "budgets/invalid-schedule")
	budgetAlwaysZero      = newRule("budget-always-zero", Warning, "budgets/most-restrictive-wins")
	budgetOpenOutside     = newRule("budget-open-outside-window", Warning, "budgets/schedule")

	_ = register(analyzer{order: 50, run: eachObject(checkBudgets)})
)

const budgetsPath = "spec.disruption.budgets"

// voluntaryReasons are those that traps are about. Repair is off by default, so a NodePool need not think of it.
var voluntaryReasons = []karpv1.DisruptionReason{karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty, karpv1.DisruptionReasonUnderutilized}

// planner works out each different list of budgets once, since NodePools tend to share them.
type planner struct {
	monday  time.Time
	nodes   int
	reasons []karpv1.DisruptionReason
	plans   map[string]*plan
	shown   map[shown]bool
}

type shown struct {
	manifest.Position
	name string
	plan *plan
}

// plan is what a list of budgets allows.
type plan struct {
	days [7][]budget.Period
	// closed and open are the reasons that are always blocked, and those that are at times unlimited.
	closed, open []karpv1.DisruptionReason
}

func newPlanner(options Options, karpenter string) planner {
	p := planner{budget.Monday(options.Now), options.Nodes, slices.Clone(voluntaryReasons), map[string]*plan{}, map[shown]bool{}}
	if release.Set(">=1.15").Has(karpenter) {
		p.reasons = append(p.reasons, "Unhealthy")
	}
	return p
}

// addWeek adds a NodePool's week table to the report. It returns an empty plan if the NodePool can have none.
func (p planner) addWeek(report *Report, s *subject, budgets []karpv1.Budget) *plan {
	if !s.isKnownValid(budgetsPath) {
		report.leaveOut(manifest.Omission{Position: s.Field(budgetsPath).Position, Object: s.String(), Reason: "its budgets have an unset placeholder or an invalid field, so it has no week table"})
		return &plan{}
	}
	key, _ := json.Marshal(budgets) // they were decoded from JSON
	// An empty list of reasons applies to none, but is written like no list.
	for _, b := range budgets {
		key = fmt.Append(key, b.Reasons == nil)
	}
	made := p.plans[string(key)]
	if made == nil {
		made = &plan{days: budget.Week(budgets, p.monday, p.nodes, p.reasons)}
		if lo.EveryBy(budgets, func(b karpv1.Budget) bool { return budget.ScheduleError(b) == nil }) {
			made.closed = lo.Filter(voluntaryReasons, func(r karpv1.DisruptionReason, _ int) bool { return budget.AlwaysClosed(budgets, r) })
			made.open = lo.Filter(voluntaryReasons, func(r karpv1.DisruptionReason, _ int) bool { return budget.OpenOutsideWindows(budgets, r) })
		}
		p.plans[string(key)] = made
	}
	// Overlays that leave a NodePool's budgets alone share its table.
	if at := (shown{s.Position, s.Name(), made}); s.Cluster == "" || !p.shown[at] {
		p.shown[at], report.Weeks = true, append(report.Weeks, Week{printable(s.Position), line(s.Name()), p.nodes, p.reasons, made.days})
	}
	return made
}

func budgetPath(i int) string { return fmt.Sprintf("%s[%d]", budgetsPath, i) }

func checkBudgets(_ *pass, s *subject) []Finding {
	pool, isPool := s.Typed.(*karpv1.NodePool)
	if !isPool {
		return nil
	}
	budgets := pool.Spec.Disruption.Budgets
	findings := invalidSchedules(s, budgets)
	if len(s.plan.closed) > 0 {
		findings = append(findings, alwaysZero(s, budgets, s.plan.closed))
	}
	if len(s.plan.open) > 0 {
		first := slices.IndexFunc(budgets, func(b karpv1.Budget) bool { return budget.AppliesTo(b, s.plan.open[0]) })
		findings = append(findings, budgetOpenOutside.on(s.Object, budgetPath(first)+".schedule", details{
			fmt.Sprintf("every budget for %s has a schedule, and at other times none is active", inWords(s.plan.open)),
			"outside the windows Karpenter may disrupt all of the NodePool's nodes at once",
			`add a budget with no schedule; to disrupt only in a window, schedule a budget of "0" for the other hours`,
		}))
	}
	return findings
}

func alwaysZero(s *subject, budgets []karpv1.Budget, closed []karpv1.DisruptionReason) Finding {
	blocks := func(b karpv1.Budget) bool { return budget.IsZero(b) && budget.AppliesTo(b, closed[0]) }
	i := slices.IndexFunc(budgets, func(b karpv1.Budget) bool { return blocks(b) && b.Schedule == nil })
	fix := "give this budget a schedule and a duration that cover only the hours to keep closed"
	if i < 0 {
		i, fix = slices.IndexFunc(budgets, blocks), "leave a gap between the windows of the zero budgets, and use only dates that exist"
	}
	return budgetAlwaysZero.on(s.Object, budgetPath(i), details{
		fmt.Sprintf("at every hour a budget of zero is active for %s", inWords(closed)),
		"the lowest active budget wins, so no other ever opens, and such nodes stay until they expire",
		fix,
	})
}

func invalidSchedules(s *subject, budgets []karpv1.Budget) (findings []Finding) {
	for i, b := range budgets {
		path := budgetPath(i) + ".schedule"
		err := budget.ScheduleError(b)
		if err == nil || !s.isKnownValid(path) {
			continue
		}
		fix := "write five fields: minute, hour, day of month, month and day of week"
		switch {
		case strings.Contains(*b.Schedule, "TZ="):
			fix = "leave out the time zone, and give the hours in UTC"
		case strings.Contains(err.Error(), "beyond end of range"), strings.Contains(err.Error(), "above maximum (6)"):
			fix = "a range cannot wrap, and Sunday is 0: list the values instead, as in sat,sun"
		}
		findings = append(findings, budgetScheduleInvalid.on(s.Object, path, details{
			fmt.Sprintf("Karpenter cannot parse the schedule %q: %v", *b.Schedule, err),
			"the API server accepts the NodePool, and Karpenter then allows no disruption in it, at any hour and for any reason",
			fix,
		}))
	}
	return findings
}

// inWords is like "a, b and c".
func inWords[S ~string](items []S) string {
	names := lo.Map(items, func(item S, _ int) string { return string(item) })
	if last := len(names) - 1; last > 0 {
		return strings.Join(names[:last], ", ") + " and " + names[last]
	}
	return strings.Join(names, "")
}
