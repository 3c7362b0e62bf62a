package explore

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/fixtures"
)

// writesMeasurement counts the points at which Karpenter can be killed. It is no part of how a case ends.
const writesMeasurement = "writes"

// noteEnd measures what a user would see of the cluster at rest.
func (p *executor) noteEnd(ctx context.Context) error {
	writes, _ := p.proxy.Tripwire.Count()
	figures := map[string]float64{writesMeasurement: float64(writes)}
	for _, workload := range p.Workloads {
		figures["running pods of "+workload.Name] = 0
	}
	for _, pool := range p.Pools {
		figures["nodes of "+pool.Name], figures["CPUs of "+pool.Name] = 0, 0
	}
	err := p.look(ctx, func(h *history.History) {
		for _, pod := range existing(h, "Pod") {
			if app := pod.Common().Labels[fixtures.AppLabel]; is(pod, "Ready") && lo.HasKey(p.replicas, app) {
				figures["running pods of "+app]++
			}
		}
		for _, change := range existing(h, "NodeClaim") {
			claim, _ := history.As[*karpv1.NodeClaim](change) // the wait for rest has read it
			pool := claim.Labels[karpv1.NodePoolLabelKey]
			figures["nodes of "+pool]++
			figures["CPUs of "+pool] += claim.Status.Capacity.Cpu().AsApproximateFloat64()
		}
	})
	for _, name := range slices.Sorted(maps.Keys(figures)) {
		p.Recorder.Add(history.Record{Time: p.Clock.Now(), Measurement: &history.Measurement{Name: name, Value: figures[name]}})
	}
	return err
}

// IsOfEnd reports whether a case's measurement says how it ended.
func IsOfEnd(name string) bool { return name != writesMeasurement }

// Point is one fault in a case.
type Point struct {
	// Name fits a folder.
	Name string
	Case Case
}

// sweptHold outlasts a disruption pass and its validation.
const sweptHold = 27

// Points lists the case with each fault: a kill after each of the writes that an undisturbed run has measured, and each watch held from each action on.
func (c Case) Points(undisturbed []history.Measurement) (points []Point) {
	writes, _ := lo.Find(undisturbed, func(m history.Measurement) bool { return m.Name == writesMeasurement })
	for n := 1; n <= int(writes.Value); n++ {
		points = append(points, Point{fmt.Sprint("kill-", n), c.with(func(c *Case) { c.KillAfterWrite = n })})
	}
	for i, action := range c.Actions {
		for _, watch := range watches {
			points = append(points, Point{fmt.Sprintf("stale-%s-%d", watch, i+1), c.with(func(c *Case) {
				c.Actions[i].AfterSeconds = 0
				c.Actions = slices.Insert(c.Actions, i, Action{AfterSeconds: action.AfterSeconds, Do: stale, Target: watch, Number: sweptHold})
			})})
		}
	}
	return points
}
