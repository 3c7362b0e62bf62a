package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

const scaleTarget = "spec.scaleTargetRef"

// scaling is how a workload's size changes with time. It is the most that any source asks for, and no less than the floor.
type scaling struct {
	triggers []trigger
	floor    int
}

// trigger has a source ask for some replicas, by a schedule or else once, a while after the start.
type trigger struct {
	schedule         cron.Schedule
	after            time.Duration
	source, replicas int
}

func parseSchedule(schedule, timeZone string) (cron.Schedule, error) {
	parsed, err := cron.ParseStandard(fmt.Sprintf("CRON_TZ=%s %s", cmp.Or(timeZone, "UTC"), schedule))
	if err != nil {
		return nil, fmt.Errorf("the schedule %q: %w", schedule, err)
	}
	return parsed, nil
}

func (w *Workload) most() int {
	return max(w.Replicas, lo.Max(lo.Map(w.scaling.triggers, func(t trigger, _ int) int { return t.replicas })))
}

// autoscalers are by the workload that each scales.
type autoscalers map[string]check.Item

func (m *maker) readAutoscalers(items []check.Item) autoscalers {
	scalers := autoscalers{}
	for _, item := range items {
		target := keyFor(cmp.Or(item.Text(scaleTarget+".kind"), "Deployment"), item, item.Text(scaleTarget+".name"))
		// KEDA makes a HorizontalPodAutoscaler of its own.
		if scalers[target].Kind.Kind != "ScaledObject" {
			scalers[target] = item
		}
		m.substitute(subjectOf(item), "no metrics are simulated, so only its minimum counts%s", lo.Ternary(item.Kind.Kind == "ScaledObject", ", and during --duration its cron triggers", ""))
	}
	return scalers
}

// size gives a workload its replicas, and their course.
func (m *maker) size(w *Workload, written int, scalers autoscalers) {
	scaler, autoscaled := scalers[w.Object.Object]
	w.Replicas = written
	if m.before != nil && (autoscaled || !w.sized) {
		w.Replicas = cmp.Or(lo.FromPtr(m.before.Workload(w.Object.Object)).Replicas, written)
	}
	if autoscaled {
		// KEDA may go down to no pod, but has at least one while it has any.
		if least := max(countOf(scaler, "spec.minReplicas", 1), countOf(scaler, "spec.minReplicaCount", 1)); w.Replicas < least && !m.Snapshot {
			m.substitute(w.Subject, "it has %d replicas, the minimum of its autoscaler", least)
			w.Replicas = least
		}
		w.scaling = m.cronTriggers(scaler, w.Replicas)
	}
	if steps := lo.Filter(m.Schedule, func(s Step, _ int) bool { return s.names(w.Object.Object) }); len(steps) > 0 {
		w.scaling = scaling{triggers: []trigger{{after: -lookBack, replicas: w.Replicas}}}
		for _, step := range steps {
			w.scaling.triggers = append(w.scaling.triggers, step.trigger)
		}
	}
}

// cronTriggers reads those of a ScaledObject. Beside any other trigger, the workload keeps at least the replicas that it has.
func (m *maker) cronTriggers(scaler check.Item, replicas int) (s scaling) {
	s.floor = countOf(scaler, "spec.minReplicaCount", 0)
	for i := range scaler.Field("spec.triggers").Len {
		field := func(name string) string { return fmt.Sprintf("spec.triggers[%d].%s", i, name) }
		if scaler.Text(field("type")) != "cron" {
			s.floor = max(s.floor, replicas)
			continue
		}
		desired := min(countOf(scaler, field("metadata.desiredReplicas"), 1), countOf(scaler, "spec.maxReplicaCount", math.MaxInt32))
		for edge, replicas := range map[string]int{"start": desired, "end": 0} {
			schedule, err := parseSchedule(scaler.Text(field("metadata."+edge)), scaler.Text(field("metadata.timezone")))
			m.fail(subjectOf(scaler), err)
			s.triggers = append(s.triggers, trigger{schedule: schedule, source: i, replicas: replicas})
		}
	}
	return s
}

// lookBack is how long before a start a schedule may have last fired, and still count.
const lookBack = 32 * 24 * time.Hour

// Scaling is a workload's new size.
type Scaling struct {
	At       time.Time
	Workload string
	Replicas int
}

// Scalings returns those of a period in their order, and first of all the sizes that were due before it.
func (p *Plan) Scalings(from, to time.Time) (scalings []Scaling) {
	for _, w := range p.Workloads {
		scalings = append(scalings, w.scalings(from, to)...)
	}
	slices.SortStableFunc(scalings, func(a, b Scaling) int { return a.At.Compare(b.At) })
	return scalings
}

func (w *Workload) scalings(from, to time.Time) (scalings []Scaling) {
	type firing struct {
		trigger
		at time.Time
	}
	var firings []firing
	for _, t := range w.scaling.triggers {
		if t.schedule == nil {
			firings = append(firings, firing{t, from.Add(t.after)})
			continue
		}
		for at := t.schedule.Next(from.Add(-lookBack)); !at.IsZero() && at.Before(to); at = t.schedule.Next(at) {
			firings = append(firings, firing{t, at})
		}
	}
	slices.SortStableFunc(firings, func(a, b firing) int { return a.at.Compare(b.at) })
	asked, replicas := map[int]int{}, w.Replicas
	for i, f := range firings {
		asked[f.source] = f.replicas
		at := lo.Latest(f.at, from)
		if i+1 < len(firings) && !firings[i+1].at.After(at) || !at.Before(to) {
			continue
		}
		if now := max(w.scaling.floor, lo.Max(lo.Values(asked))); now != replicas {
			scalings, replicas = append(scalings, Scaling{at, w.Object.Object, now}), now
		}
	}
	return scalings
}
