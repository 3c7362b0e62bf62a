package suites

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:       "dra/falls-back",
	Title:    "A request with several choices gets a node for the first that can be had, and a choice that Karpenter tried and dropped stands in nobody's way",
	Takes:    25 * time.Second,
	Releases: ">=1.15",
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		installGPUDriver(ctx, s, gpu.Whole)
		const nic, uplink, port, twin, bridged, many, more, remote fabric = "nic", "uplink", "port", "twin", "bridged", "many", "more", "remote"
		nic.publish(ctx, s, nic.slice("all", 1, "", plainDevices("d0")...))
		uplink.publish(ctx, s, uplink.slice("all", 1, "", link("link", nil)))
		port.publish(ctx, s, port.counters("counters", 2, "switch"), port.slice("ports", 2, "", drawing("p0", "switch", 4)))
		var batches []batch
		for _, f := range []fabric{nic, uplink, port} {
			// The larger pod is planned first, and would need the only such device on the type with one GPU, which it does not select.
			batches = append(batches,
				batch{string(f) + "-spared", asking(gpus(1), firstOf(gpus(1), f.devices(1))).with(onType(gpu.TypeWith2), fixtures.CPU("1")).times(1), []string{gpu.TypeWith2}},
				batch{string(f) + "-taken", asking(firstOf(f.devices(1), gpus(1))).times(1), []string{fixtures.TypeWith1CPU}})
		}

		// The larger pod's device is taken, even for a type that is too small for that pod.
		twin.publish(ctx, s, twin.slice("all", 1, "", plainDevices("d0", "d1")...))
		either := asking(firstOf(twin.named("d0"), twin.named("d1")))
		batches = append(batches,
			batch{"first-choice", either.with(twoCPUs()).times(1), []string{fixtures.TypeWith2CPUs}},
			batch{"second-choice", either.times(1), []string{fixtures.TypeWith1CPU}})

		// No three GPUs share a bridge. Unlike theirs, this device's is known in advance.
		onBridge := resourcev1.Device{Name: "d0", Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{gpuBridge: {StringValue: new("known")}}}
		bridged.publish(ctx, s, bridged.slice("all", 1, "", onBridge))
		batches = append(batches, batch{"other-bridge", asking(firstOf(gpus(3), bridged.devices(1))).matching(gpuBridge).with(onType(gpu.TypeWith2)).times(1), []string{gpu.TypeWith2}})

		// A claim holds at most 32 devices. Asking for all takes complete pools, but not of other nodes.
		var twenty []string
		for i := range 20 {
			twenty = append(twenty, fmt.Sprint("d", i))
		}
		for _, f := range []fabric{many, more} {
			f.publish(ctx, s, f.slice("all", 1, "", plainDevices(twenty...)...))
		}
		remote.publish(ctx, s, localTo("elsewhere", remote.slice("a", 2, "", plainDevices("d0")...)))
		batches = append(batches, batch{"too-many", asking(many.devices(0), firstOf(more.devices(0), gpus(1))).times(1), []string{gpu.TypeWith1}})
		expectNodesFor(ctx, s, batches...)
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "known/used-up-counter-hides-pool",
	Area:  "dra",
	Title: "A pod gets a node for two partitions of different devices, even if the first uses its device up",
	Takes: 20 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.14", Summary: "Once a claim has used up one counter, Karpenter passes over the partitions of the pool's other devices too, and launches no node",
		Symptom: `Pod whole .*` + noAllocation,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		pool := draPool("pool")
		createPoolsUntilReady(ctx, s, pool)
		onBoth := func(f fabric, lanes int64) *corev1.Pod {
			f.publish(ctx, s, f.counters("counters", 2, "left", "right"), f.slice("ports", 2, "", drawing("p0", "left", lanes), drawing("p1", "right", lanes)))
			return asking(f.devices(2)).with(fixtures.CPU("3")).create(ctx, s, string(f), pool)
		}
		whole, most := onBoth("whole", 4), onBoth("most", 3)
		s.Await(ctx, most, reconcile.InPhase(corev1.PodRunning))
		awaitLaterPodServed(ctx, s)
		s.Never(ctx, whole, reconcile.Event("FailedScheduling", noAllocation))
		s.Await(ctx, whole, reconcile.InPhase(corev1.PodRunning))
	},
}))
