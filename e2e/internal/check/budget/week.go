package budget

import (
	"slices"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// Period is a time within one day during which the allowances stay the same.
type Period struct {
	From, To time.Time
	// Allowed has a number of nodes, or [Unlimited], for each reason that was asked about.
	Allowed []int
}

// Monday returns the start of the week that a moment is in, in its time zone.
func Monday(now time.Time) time.Time {
	return startOfDay(now, -(int(now.Weekday())+6)%7)
}

// startOfDay is not midnight where the clocks go forward at that hour.
func startOfDay(day time.Time, daysLater int) time.Time {
	noon := time.Date(day.Year(), day.Month(), day.Day()+daysLater, 12, 0, 0, 0, day.Location())
	midnight := time.Date(noon.Year(), noon.Month(), noon.Day(), 0, 0, 0, 0, day.Location())
	if midnight.Day() != noon.Day() {
		_, midnight = midnight.ZoneBounds()
	}
	return midnight
}

// Week returns the periods of each of seven days, for a NodePool of so many nodes.
func Week(budgets []karpv1.Budget, monday time.Time, nodes int, reasons []karpv1.DisruptionReason) (days [7][]Period) {
	for i := range days {
		end := startOfDay(monday, i+1)
		for at := range changes(budgets, startOfDay(monday, i), end) {
			period := Period{From: at.In(monday.Location()), To: end}
			for _, reason := range reasons {
				period.Allowed = append(period.Allowed, Allowed(budgets, at, nodes, reason))
			}
			if len(days[i]) > 0 {
				last := &days[i][len(days[i])-1]
				if slices.Equal(last.Allowed, period.Allowed) {
					continue
				}
				last.To = period.From
			}
			days[i] = append(days[i], period)
		}
	}
	return days
}
