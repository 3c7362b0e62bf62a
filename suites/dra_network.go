package suites

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// These devices belong to no node, so they exist before Karpenter launches one.

// fabric is the pool of a driver of its own.
type fabric string

func (f fabric) driver() string { return string(f) + ".example.com" }

func (f fabric) devices(count int64) resourcev1.DeviceRequest {
	return fixtures.Devices(f.driver(), count)
}

// named asks for one of the [plainDevices].
func (f fabric) named(name string) resourcev1.DeviceRequest {
	return fixtures.Devices(f.driver(), 1, fmt.Sprintf("device.attributes[%q].name == %q", f.driver(), name))
}

// slice is one of a pool of so many, and can be reached from a zone, or with "" from all.
func (f fabric) slice(name string, of int64, zone string, devices ...resourcev1.Device) *resourcev1.ResourceSlice {
	spec := resourcev1.ResourceSliceSpec{Driver: f.driver(), Pool: resourcev1.ResourcePool{Name: "pool", Generation: 1, ResourceSliceCount: of}, Devices: devices, AllNodes: new(true)}
	if zone != "" {
		spec.AllNodes, spec.NodeSelector = nil, fixtures.AnyOfZones(zone)
	}
	return &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: string(f) + "-" + name}, Spec: spec}
}

func (f fabric) publish(ctx context.Context, s *e2e.Scenario, slices ...client.Object) {
	GinkgoHelper()
	s.Create(ctx, append(slices, fixtures.DeviceClass(f.driver()))...)
}

func plainDevices(names ...string) (devices []resourcev1.Device) {
	for _, name := range names {
		devices = append(devices, resourcev1.Device{Name: name, Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{
			"fast": {BoolValue: new(true)}, "firmware": {VersionValue: new("1.2.3")}, "name": {StringValue: &name},
		}})
	}
	return devices
}

// twoCPUs rules out the smallest type only after Karpenter has set devices aside for it too.
func twoCPUs() fixtures.PodOption { return fixtures.CPU("1500m") }

// claimUnder waits for the pod alone, as its NodeClaim may never be Ready: see known/network-device-never-initializes.
func claimUnder(ctx context.Context, s *e2e.Scenario, pod *corev1.Pod) *karpv1.NodeClaim {
	GinkgoHelper()
	s.Await(ctx, pod, reconcile.InPhase(corev1.PodRunning))
	node := s.Latest(ctx, pod).Spec.NodeName
	return s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.That("to have the Node "+node, func(claim *karpv1.NodeClaim) error {
		if claim.Status.NodeName != node {
			return fmt.Errorf("it has %q", claim.Status.NodeName)
		}
		return nil
	}))[0]
}

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "known/network-device-never-initializes",
	Area:  "dra",
	Title: "A node that was launched for a pod whose device belongs to no node is initialized, as its driver has published all that it has",
	Takes: 20 * time.Second,
	KnownIssues: []e2e.KnownIssue{{
		Releases: ">=1.14", Summary: "Karpenter waits for ever for that driver to publish a ResourceSlice of the node's own, so it never consolidates or drifts the node",
		Symptom: `to have Initialized=True.*DRADriverPoolsNotPublished`,
	}},
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const nic fabric = "nic"
		nic.publish(ctx, s, nic.slice("all", 1, "", plainDevices("d0")...))
		pool := draPool("pool")
		pod := asking(nic.devices(1)).create(ctx, s, "app", pool)
		s.Create(ctx, pool)
		claim := claimUnder(ctx, s, pod)

		By("seeing a later node initialized, and then this one")
		awaitLaterPodServed(ctx, s)
		s.Await(ctx, claim, reconcile.True("Initialized").Within(20*time.Second))
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:          "dra/zonal-devices",
	Title:       "A pod whose devices can be reached from one zone gets a node there, and none while they are all taken",
	Differences: []e2e.Difference{firstReleaseGaps()},
	Takes:       55 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const nic fabric = "nic"
		nic.publish(ctx, s, nic.slice("b", 2, fixtures.ZoneB, plainDevices("b0")...), nic.slice("c", 2, fixtures.ZoneC, plainDevices("c0", "c1")...))
		pool := draPool("pool")
		// Only one zone has two, so Karpenter must take back a first choice of the other.
		one := firstOf(nic.named("b0"), nic.devices(1))
		if s.On("1.14") {
			one = nic.devices(1)
		}
		pair := asking(one, nic.devices(1)).matching(nic.driver()+"/fast").matching(nic.driver()+"/firmware").with(twoCPUs()).create(ctx, s, "pair", pool)
		s.Create(ctx, pool)
		first := claimUnder(ctx, s, pair)
		s.Expect(ctx, first, reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneC))

		By("having two pods that must be apart share one claim")
		claim := fixtures.ResourceClaim("shared", nic.devices(1))
		app := fixtures.Replicated("app", 2, fixtures.On(pool), fixtures.Claiming(claim), fixtures.OnePerNode())
		s.Create(ctx, claim, app)
		s.AwaitCount[*corev1.Pod](ctx, 3, reconcile.InPhase(corev1.PodRunning))
		s.Update(ctx, app, fixtures.Replicas(3))
		s.AwaitCount[*corev1.Pod](ctx, 4, reconcile.InPhase(corev1.PodRunning))
		Expect(zonesPinnedIn(ctx, s, pool)).To(HaveExactElements(fixtures.ZoneC, fixtures.ZoneB, fixtures.ZoneB, fixtures.ZoneB), "the zones of the NodeClaims")
		Expect(s.Ever[*corev1.Pod](ctx, reconcile.HasLabel(fixtures.AppLabel, app.Name), reconcile.Event("Nominated", first.Name))).
			To(BeEmpty(), "the pods that Karpenter meant for the node in the other zone")

		By("seeing Karpenter decline a pod when no device is left, and one that selects another zone than its claim's")
		late := asking(nic.devices(1)).with(fixtures.CPU("3")).create(ctx, s, "late", pool)
		astray := fixtures.Pod("astray", fixtures.On(pool), fixtures.Claiming(claim), fixtures.Selecting(corev1.LabelTopologyZone, fixtures.Zone))
		s.Create(ctx, astray)
		s.Await(ctx, late, reconcile.Event("FailedScheduling", noAllocation))
		s.Await(ctx, astray, reconcile.Event("FailedScheduling", "incompatible"))
		Expect(claimsEverIn(ctx, s, pool)).To(HaveLen(4), "the NodeClaims while all devices are taken")

		By("ending the pod that has two")
		release := s.Delete(ctx, pair)
		s.Expect(ctx, claimUnder(ctx, s, late), reconcile.PinnedTo(corev1.LabelTopologyZone, fixtures.ZoneC).After(release))

		By("sharing an allocated claim across zones, as its device can be reached from all")
		const global fabric = "global"
		global.publish(ctx, s, global.slice("all", 1, "", plainDevices("d0")...))
		everywhere := fixtures.ResourceClaim("everywhere", global.devices(1))
		s.Create(ctx, everywhere)
		for _, zone := range []string{fixtures.Zone, fixtures.ZoneD} {
			pod := fixtures.Pod(zone, fixtures.On(pool), fixtures.Claiming(everywhere), fixtures.Selecting(corev1.LabelTopologyZone, zone))
			s.Create(ctx, pod)
			s.Expect(ctx, claimUnder(ctx, s, pod), reconcile.PinnedTo(corev1.LabelTopologyZone, zone))
		}

		By("asking for all devices, beside a pod that settles the zone: those of other zones do not count, nor does an incomplete pool there")
		const anchor, wide, remote fabric = "anchor", "wide", "remote"
		anchor.publish(ctx, s, anchor.slice("b", 1, fixtures.ZoneB, plainDevices("b0")...))
		wide.publish(ctx, s, wide.slice("b", 2, fixtures.ZoneB, plainDevices("b0", "b1")...), wide.slice("c", 2, fixtures.ZoneC, plainDevices("c0")...))
		remote.publish(ctx, s, remote.slice("d", 2, fixtures.ZoneD, plainDevices("d0")...))
		together := []deviceUser{asking(anchor.devices(1)).with(fixtures.CPU("700m")), asking(wide.devices(0)).with(fixtures.CPU("600m"))}
		expectNodesFor(ctx, s, batch{"together", together, []string{fixtures.TypeWith2CPUs}})
	},
}))

const bandwidth = "bandwidth"

func link(name string, policy *resourcev1.CapacityRequestPolicy) resourcev1.Device {
	return resourcev1.Device{Name: name, AllowMultipleAllocations: new(true), Capacity: map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{
		bandwidth: {Value: resource.MustParse("10"), RequestPolicy: policy},
	}}
}

// sharing is pods that each need a node, of which only some can have the devices that they ask for.
type sharing struct {
	fabric fabric
	pod    deviceUser
	pods   int
	served int
}

// expectServedOnly has one batch show that Karpenter counts what it has planned, and a later pass that it counts what is allocated.
func expectServedOnly(ctx context.Context, s *e2e.Scenario, sharings ...sharing) {
	GinkgoHelper()
	var pools []*karpv1.NodePool
	var apps []client.Object
	var waiting, running int
	for _, c := range sharings {
		pool, template := draPool(string(c.fabric), fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs)), fixtures.ResourceClaimTemplate(string(c.fabric), c.pod.requests...)
		apps = append(apps, template, fixtures.Replicated(pool.Name, int32(c.pods), fixtures.On(pool), twoCPUs(), fixtures.Claiming(template)))
		pools, waiting, running = append(pools, pool), waiting+c.pods, running+c.served
	}
	createPending(ctx, s, waiting, apps...)
	createPoolsUntilReady(ctx, s, pools...)

	By("seeing nodes launched only for the pods that can have a device")
	s.AwaitCount[*corev1.Pod](ctx, running, reconcile.InPhase(corev1.PodRunning))
	awaitLaterPodServed(ctx, s)
	for i, c := range sharings {
		Expect(claimsEverIn(ctx, s, pools[i])).To(HaveLen(c.served), "the NodeClaims for the %d pods of %s", c.pods, c.fabric)
	}

	By("draining one node of each, whose pod gives its share back")
	for i, c := range sharings {
		if c.served > 0 {
			drained := s.Delete(ctx, s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pools[i]))[0])
			s.AwaitEver[*karpv1.NodeClaim](ctx, 1, reconcile.InPool(pools[i]), reconcile.True("Registered").After(drained))
		}
	}
}

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/network-capacity",
	Title: "Nodes are launched for only as many pods as a device that all nodes share has capacity for, under each kind of request policy",
	Takes: 45 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		one, four, six := resource.MustParse("1"), resource.MustParse("4"), resource.MustParse("6")
		listed := &resourcev1.CapacityRequestPolicy{Default: &one, ValidValues: []resource.Quantity{one, four, six}}
		capped := &resourcev1.CapacityRequestPolicy{Default: &one, ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: &one, Max: &six}}
		share := func(f fabric, policy *resourcev1.CapacityRequestPolicy, amount string, pods, served int) sharing {
			f.publish(ctx, s, f.slice("all", 1, "", link("link", policy)))
			return sharing{f, asking(taking(f.devices(1), bandwidth, amount)), pods, served}
		}
		const byDefault, boundless fabric = "by-default", "boundless"
		byDefault.publish(ctx, s, byDefault.slice("all", 1, "", link("link", &resourcev1.CapacityRequestPolicy{Default: &four, ValidValues: listed.ValidValues})))
		boundless.publish(ctx, s, boundless.slice("all", 1, "", resourcev1.Device{Name: "link", AllowMultipleAllocations: new(true)}))
		expectServedOnly(ctx, s,
			sharing{byDefault, asking(byDefault.devices(1)), 3, 2}, sharing{boundless, asking(boundless.devices(1)), 2, 2},
			share("plain", nil, "4", 3, 2), share("listed", listed, "2", 3, 2), share("unlisted", listed, "7", 1, 0),
			share("in-range", capped, "6", 2, 1), share("beyond-range", capped, "7", 1, 0))
	},
}))

func drawing(name, counterSet string, amount int64) resourcev1.Device {
	device := plainDevices(name)[0]
	device.ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: counterSet, Counters: lanes(amount)}}
	return device
}

func lanes(amount int64) map[string]resourcev1.Counter {
	return map[string]resourcev1.Counter{"lanes": {Value: *resource.NewQuantity(amount, resource.DecimalSI)}}
}

// counters is the slice of a pool of so many that has these sets, each of 4 lanes.
func (f fabric) counters(name string, of int64, sets ...string) *resourcev1.ResourceSlice {
	slice := f.slice(name, of, "")
	for _, set := range sets {
		slice.Spec.SharedCounters = append(slice.Spec.SharedCounters, resourcev1.CounterSet{Name: set, Counters: lanes(4)})
	}
	return slice
}

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/network-partitions",
	Title: "Nodes are launched for only as many pods as the counters of a shared device allow, in whichever zone its partitions are",
	Takes: 45 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		ports := func(f fabric, zone string, count int64, pods, served int) sharing {
			f.publish(ctx, s, f.counters("counters", 3, "switch"),
				f.slice("first", 3, zone, drawing("p0", "switch", 2), drawing("p1", "switch", 2), drawing("p2", "switch", 2)),
				f.slice("second", 3, fixtures.ZoneD, drawing("p3", "switch", 2)))
			return sharing{f, asking(f.devices(count)), pods, served}
		}
		expectServedOnly(ctx, s, ports("single", "", 1, 3, 2), ports("pair", fixtures.ZoneB, 2, 2, 1), ports("triple", "", 3, 1, 0), ports("every", "", 0, 1, 0))
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/packs-shared-devices",
	Title: "Pods that take several shared devices, or parts of one, still share a node",
	Takes: 20 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		const whole, part, third, port, spare, lane fabric = "whole", "part", "third", "port", "spare", "lane"
		third.publish(ctx, s, third.slice("all", 1, "", link("link", nil)))
		lane.publish(ctx, s, lane.counters("counters", 2, "switch"),
			lane.slice("ports", 2, "", drawing("p0", "switch", 1), drawing("p1", "switch", 1), drawing("p2", "switch", 1), drawing("p3", "switch", 1)))
		whole.publish(ctx, s, whole.slice("all", 1, "", plainDevices("d0", "d1", "d2")...))
		part.publish(ctx, s, part.slice("all", 1, "", link("l0", nil), link("l1", nil)))
		for _, f := range []fabric{port, spare} {
			f.publish(ctx, s, f.counters("counters", 2, "left", "right"), f.slice("ports", 2, "", drawing("p0", "left", 2), drawing("p1", "left", 2), drawing("p2", "right", 2)))
		}
		small := fixtures.CPU("600m")
		expectNodesFor(ctx, s,
			batch{"whole", asking(whole.devices(1)).with(small).times(3), []string{fixtures.TypeWith2CPUs}},
			batch{"part", asking(taking(part.devices(1), bandwidth, "4")).with(small).times(4), []string{fixtures.TypeWith4CPUs}},
			batch{"third", asking(taking(third.devices(1), bandwidth, "3")).with(fixtures.CPU("700m")).times(3), []string{fixtures.TypeWith4CPUs}},
			batch{"lane", asking(lane.devices(1)).with(small).times(4), []string{fixtures.TypeWith4CPUs}},
			batch{"port", append(asking(port.devices(1)).with(small).times(3), asking(spare.devices(1))), []string{fixtures.TypeWith2CPUs}})
	},
}))
