package budget

import (
	"flag"
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const drifted, empty = karpv1.DisruptionReasonDrifted, karpv1.DisruptionReasonEmpty

func window(nodes, schedule string, duration time.Duration, reasons ...karpv1.DisruptionReason) karpv1.Budget {
	return karpv1.Budget{Nodes: nodes, Schedule: &schedule, Duration: &metav1.Duration{Duration: duration}, Reasons: reasons}
}

func TestTrapsHoldAllYear(t *testing.T) {
	const day = 24 * time.Hour
	for name, test := range map[string]struct {
		budgets      []karpv1.Budget
		closed, open bool
	}{
		"none":                     {},
		"zero":                     {budgets: []karpv1.Budget{{Nodes: "0%"}, window("5", "@daily", time.Hour)}, closed: true},
		"one percent":              {budgets: []karpv1.Budget{{Nodes: "1%"}}},
		"zero for another reason":  {budgets: []karpv1.Budget{{Nodes: "0", Reasons: []karpv1.DisruptionReason{empty}}}},
		"zero for no reason":       {budgets: []karpv1.Budget{{Nodes: "0", Reasons: []karpv1.DisruptionReason{}}}},
		"windows that meet":        {budgets: []karpv1.Budget{window("0", "0 0 * * mon-fri", day), window("0", "0 0 * * sat", 2*day)}, closed: true},
		"a minute's gap":           {budgets: []karpv1.Budget{window("0", "@weekly", 7*day-time.Minute)}, open: true},
		"a gap with a floor":       {budgets: []karpv1.Budget{window("0", "@daily", 23*time.Hour), {Nodes: "1"}}},
		"another reason's floor":   {budgets: []karpv1.Budget{window("1", "@daily", time.Hour), {Nodes: "1", Reasons: []karpv1.DisruptionReason{empty}}}, open: true},
		"windows with no gap":      {budgets: []karpv1.Budget{window("1", "@hourly", time.Hour)}},
		"a freeze over a new year": {budgets: []karpv1.Budget{window("0", "0 0 15 12 *", 40*day), {Nodes: "1"}}},
		"all but one month":        {budgets: []karpv1.Budget{window("0", "0 0 * 1-11 *", day)}, open: true},
		"a date that never comes":  {budgets: []karpv1.Budget{window("0", "0 0 30 2 *", time.Hour), {Nodes: "1"}}, closed: true},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(AlwaysClosed(test.budgets, drifted)).To(Equal(test.closed), "closed: %s", name)
			g.Expect(OpenOutsideWindows(test.budgets, drifted)).To(Equal(test.open), "open: %s", name)
		})
	}
}

func TestScheduleErrorIsWhenKarpenterFails(t *testing.T) {
	for schedule, valid := range map[string]bool{"@daily": true, "0 9 * * mon-fri": true, "0 9 * * fri-mon": false, "0 9 * * 7": false, "TZ=Asia/Seoul 0 9 * * *": false, "": false} {
		t.Run(schedule, func(t *testing.T) {
			budget := window("1", schedule, time.Hour)
			_, karpenters := budget.IsActive(moment{now: time.Now()})
			NewWithT(t).Expect([]bool{ScheduleError(budget) == nil, karpenters == nil}).To(HaveEach(valid), schedule)
		})
	}
}

func TestWeekAgreesWithKarpenterAtEveryMoment(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
	reasons := []karpv1.DisruptionReason{drifted, empty}
	budgets := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) karpv1.Budget {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "field") }
		schedule := fmt.Sprintf("%s %s %s * %s", pick("0", "17", "*/30"), pick("0", "2", "23", "*/6"), pick("*", "1", "25-31"), pick("*", "sun", "mon-fri"))
		duration := time.Duration(rapid.IntRange(0, 3000).Draw(t, "minutes")) * time.Minute
		return window(pick("0", "3", "15%"), schedule, duration, rapid.SampledFrom([][]karpv1.DisruptionReason{nil, {drifted}, {empty}}).Draw(t, "reasons")...)
	}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		g, drawn := NewWithT(t), budgets.Draw(t, "budgets")
		zone := lo.Must(time.LoadLocation(rapid.SampledFrom([]string{"UTC", "Europe/Berlin", "Asia/Kathmandu", "America/Santiago"}).Draw(t, "zone")))
		// In these weeks the clocks of Berlin or Santiago change, the latter at midnight.
		date := rapid.SampledFrom([]string{"2026-03-29", "2026-04-05", "2026-09-06", "2026-10-25"}).Draw(t, "date")
		now := lo.Must(time.ParseInLocation(time.DateTime, date+" 12:00:00", zone))
		reached := Monday(now)
		for i, day := range Week(drawn, reached, 10, reasons) {
			for _, period := range day {
				g.Expect(period.From).To(BeTemporally("==", reached))
				g.Expect(period.From.Weekday()).To(Equal(time.Weekday((i + 1) % 7)))
				for at := period.To.Add(-time.Second); ; at = lo.Latest(at.Add(-47*time.Minute), period.From) {
					if want := []int{Allowed(drawn, at, 10, drifted), Allowed(drawn, at, 10, empty)}; fmt.Sprint(want) != fmt.Sprint(period.Allowed) {
						t.Fatalf("at %s Karpenter allows %v, and the table has %v", at, want, period.Allowed)
					}
					if at.Equal(period.From) {
						break
					}
				}
				reached = period.To
			}
		}
		g.Expect(reached).To(BeTemporally("==", Monday(now.AddDate(0, 0, 7))))
	})
}
