package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// These are the shares by which a measurement may differ between two runs on one machine.
// On a shared virtual machine, two runs in a row differed by up to 39% in time and CPU time, 4% in heap, and nothing in the counts.
const (
	cpuNoise   = 0.5
	heapNoise  = 0.25
	timeNoise  = 0.5
	countNoise = 0.15
)

const mebibyte = 1 << 20

func readGauge(ctx context.Context, s *e2e.Scenario, name string) float64 {
	GinkgoHelper()
	s.AwaitMetricAtLeast(ctx, e2e.Metric{Name: name}, 0)
	value, _ := s.ReadMetric(ctx, e2e.Metric{Name: name})
	return value
}

// liveHeap is what a fresh garbage collection keeps. Older releases do not say.
func liveHeap(ctx context.Context, s *e2e.Scenario) (bytes float64, known bool) {
	GinkgoHelper()
	const collections = "go_gc_duration_seconds_count"
	// The garbage of the scrapes brings on two collections, of which the second empties Go's pools.
	due := readGauge(ctx, s, collections) + 2
	for count := 0.0; count < due; {
		count, _ = s.ReadMetric(ctx, e2e.Metric{Name: collections})
	}
	return s.ReadMetric(ctx, e2e.Metric{Name: "go_gc_heap_live_bytes"})
}

// measured records the time and Karpenter's CPU time of a step, and its heap afterwards.
func measured(ctx context.Context, s *e2e.Scenario, what string, step func()) {
	GinkgoHelper()
	const cpuTime = "process_cpu_seconds_total"
	began, cpuBefore := s.Now(), readGauge(ctx, s, cpuTime)
	step()
	s.Measure("seconds to "+what, s.Now().Sub(began).Seconds(), timeNoise)
	s.Measure("Karpenter's CPU seconds to "+what, readGauge(ctx, s, cpuTime)-cpuBefore, cpuNoise)
	if heap, known := liveHeap(ctx, s); known {
		s.Measure("Karpenter's live heap in MiB, having had to "+what, heap/mebibyte, heapNoise)
	}
}

// measurePacking records which share of the present nodes' CPUs the pods request.
func measurePacking(ctx context.Context, s *e2e.Scenario, when string, requested float64) {
	GinkgoHelper()
	allocatable := 0.0
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx) {
		if s.Check(ctx, claim, reconcile.Deleted()) != nil {
			allocatable += s.Latest(ctx, claim).Status.Allocatable.Cpu().AsApproximateFloat64()
		}
	}
	s.Measure("percent of the CPUs requested "+when, 100*requested/allocatable, countNoise)
}

var _ = e2e.Register(e2e.Spec{
	ID:       "scale/memory-is-flat",
	Title:    "Karpenter's heap does not grow with the number of nodes that have come and gone",
	Scale:    true,
	Takes:    45 * time.Minute,
	Needs:    []e2e.Capability{e2e.SimulatedWorld, e2e.Metrics, e2e.NoOtherPools, e2e.VirtualClock},
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const (
			nodes = 50
			// By then client-go's caches of events are full, at 4,096 each.
			warmUp, cycles = 8, 6
			// A NodeClaim, Node or Pod that was kept would take more.
			bytesPerNode = 2000
			// expiry outlasts Karpenter's caches of an object, the longest of which is an event's, and their cleaning.
			expiry = 25 * time.Minute
		)
		if _, known := liveHeap(ctx, s); !known {
			Skip("needs the metric go_gc_heap_live_bytes, which this release lacks")
		}
		pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith1CPU), fixtures.Require(corev1.LabelTopologyZone, fixtures.Zone),
			fixtures.ConsolidateWhenEmpty(), fixtures.ConsolidateAfter(0), fixtures.Budget("100%"))
		s.Create(ctx, pool)
		var warm float64
		for cycle := 1; cycle <= warmUp+cycles; cycle++ {
			By(fmt.Sprintf("launching and removing %d nodes, time %d of %d", nodes, cycle, warmUp+cycles))
			app := fixtures.Replicated(fmt.Sprintf("app-%d", cycle), nodes, fixtures.On(pool), fixtures.CPU("800m"))
			s.Create(ctx, app)
			s.Await(ctx, pool, allRunning(nodes, fixtures.TypeWith1CPU).Within(timePerWave))
			s.Update(ctx, app, fixtures.Replicas(0))
			s.Await(ctx, pool, allRunning(0, fixtures.TypeWith1CPU).Within(timePerWave), claimsGone(cycle*nodes))
			if cycle == warmUp {
				s.Advance(ctx, expiry)
				warm, _ = liveHeap(ctx, s)
			}
		}
		s.Advance(ctx, expiry)
		last, _ := liveHeap(ctx, s)
		s.Measure("Karpenter's live heap in MiB, with no node left", last/mebibyte, heapNoise)
		Expect((last-warm)/(cycles*nodes)).To(BeNumerically("<", bytesPerNode), "the bytes by which Karpenter's live heap grew for each node, from %.1f MiB,", warm/mebibyte)
	},
})
