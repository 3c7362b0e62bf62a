package suites

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// Here a driver has yet to publish a pool in full, or has published it wrongly.

func atGeneration(generation int64, slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	slice.Spec.Pool.Generation = generation
	return slice
}

func inDevicePool(name string, slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	slice.Name, slice.Spec.Pool.Name = slice.Name+"-"+name, name
	return slice
}

// localTo puts a slice into the pool of one node.
func localTo(node string, slice *resourcev1.ResourceSlice) *resourcev1.ResourceSlice {
	slice.Spec.AllNodes, slice.Spec.NodeName = nil, &node
	return inDevicePool(node, slice)
}

// expectServedOnceMended has a pod ask each fabric for a device. The pools have a flaw, which Karpenter names to a pod that asks for all.
func expectServedOnceMended(ctx context.Context, s *e2e.Scenario, flaw string, fabrics []fabric, mend func()) {
	GinkgoHelper()
	By("seeing Karpenter decline the pods for pools that are " + flaw)
	// With a NodePool each, no pod can run on a node that was launched for another.
	var pools []*karpv1.NodePool
	for _, f := range fabrics {
		pools = append(pools, draPool(string(f)))
	}
	createPoolsUntilReady(ctx, s, pools...)
	var pods []*corev1.Pod
	for i, f := range fabrics {
		pods = append(pods, asking(f.devices(1)).create(ctx, s, string(f), pools[i]))
	}
	greedy := asking(fabrics[0].devices(0)).create(ctx, s, "all-"+flaw, pools[0])
	s.Await(ctx, greedy, reconcile.Event("FailedScheduling", "is "+flaw))
	s.Delete(ctx, greedy)
	for i, pod := range pods {
		s.Await(ctx, pod, reconcile.Event("FailedScheduling", noAllocation))
		Expect(claimsEverIn(ctx, s, pools[i])).To(BeEmpty(), "the NodeClaims for %s while its pool is %s", pod.Name, flaw)
	}

	By("mending those pools")
	mend()
	for _, pod := range pods {
		s.Await(ctx, pod, reconcile.InPhase(corev1.PodRunning))
	}
}

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/waits-for-whole-pool",
	Title: "No node is launched for the devices of a pool that is incomplete, outdated or contradictory, until its driver has mended it",
	Takes: 45 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		skipWithoutDeviceSharing(s)
		const twice, uncounted, miscounted, recounted fabric = "twice", "uncounted", "miscounted", "recounted"
		repeated, second := twice.slice("b", 2, "", plainDevices("d0")...), recounted.counters("again", 3, "switch")
		twice.publish(ctx, s, twice.slice("a", 2, "", plainDevices("d0")...), repeated)
		unknown := uncounted.slice("a", 2, "", drawing("d0", "other", 1))
		uncounted.publish(ctx, s, uncounted.counters("counters", 2, "switch"), unknown)
		// One device's unknown counter spoils the pool for the other too.
		misnamed := miscounted.slice("a", 2, "", drawing("d0", "switch", 1), drawing("d1", "switch", 1))
		misnamed.Spec.Devices[0].ConsumesCounters[0].Counters["watts"] = lanes(1)["lanes"]
		miscounted.publish(ctx, s, miscounted.counters("counters", 2, "switch"), misnamed)
		recounted.publish(ctx, s, recounted.counters("counters", 3, "switch"), second, recounted.slice("a", 3, "", drawing("d0", "switch", 1)))
		expectServedOnceMended(ctx, s, "invalid", []fabric{twice, uncounted, miscounted, recounted}, func() {
			s.Update(ctx, repeated, func(slice *resourcev1.ResourceSlice) { slice.Spec.Devices[0].Name = "d1" })
			s.Update(ctx, unknown, func(slice *resourcev1.ResourceSlice) { slice.Spec.Devices[0].ConsumesCounters[0].CounterSet = "switch" })
			s.Update(ctx, misnamed, func(slice *resourcev1.ResourceSlice) { slice.Spec.Devices[0].ConsumesCounters[0].Counters = lanes(1) })
			s.Update(ctx, second, func(slice *resourcev1.ResourceSlice) { slice.Spec.SharedCounters[0].Name = "other" })
		})

		const partial, outdated fabric = "partial", "outdated"
		partial.publish(ctx, s, atGeneration(0, partial.slice("a", 2, "", plainDevices("d0")...)))
		outdated.publish(ctx, s)
		// Karpenter reads slices in any order, so among several pools it meets both the old one first and the new one first.
		for i := range 8 {
			pool := fmt.Sprint("pool", i)
			s.Create(ctx, inDevicePool(pool, outdated.slice("old", 2, "", plainDevices("d0")...)),
				inDevicePool(pool, atGeneration(2, outdated.slice("new", 2, "", plainDevices("d1")...))))
		}
		expectServedOnceMended(ctx, s, "incomplete", []fabric{partial, outdated}, func() {
			s.Create(ctx, atGeneration(0, partial.slice("b", 2, "")), inDevicePool("pool0", atGeneration(2, outdated.slice("rest", 2, ""))))
		})
	},
}))

var _ = e2e.Register(withDRA(e2e.Spec{
	ID:    "dra/initializes-on-whole-pool",
	Title: "A node is initialized once a pool is complete whose ResourceSlices name the node or are owned by it, or once Karpenter is set to ignore ResourceClaims",
	Takes: 25 * time.Second,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const driver fabric = "gpu" // The spec publishes in the simulated driver's place.
		installGPUDriver(ctx, s, gpu.Whole)
		s.Steer(ctx, cloud.DelayDrivers(time.Hour))
		pool := draPool("pool", fixtures.InstanceTypes(gpu.TypeWith1))
		template := fixtures.ResourceClaimTemplate("gpu", gpus(1))
		app := fixtures.Replicated("app", 3, fixtures.On(pool), fixtures.Claiming(template))
		s.Create(ctx, pool, template, app)
		claims := s.AwaitCount[*karpv1.NodeClaim](ctx, 3, reconcile.Reason("Initialized", "DRADriverPoolsNotPublished"))
		named, owning, waiting := claims[0], claims[1], claims[2]

		By("publishing half a pool that names one node, and a whole one that another owns")
		s.Create(ctx, localTo(named.Status.NodeName, driver.slice("a", 2, "", plainDevices("d0")...)))
		nodes := s.AwaitCount[*corev1.Node](ctx, 3)
		owner := nodes[slices.IndexFunc(nodes, func(node *corev1.Node) bool { return node.Name == owning.Status.NodeName })]
		owned := driver.slice("owned", 1, "", plainDevices("d0")...)
		owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("Node"))}
		onOwner := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{owner.Labels[corev1.LabelHostname]}}
		owned.Spec.AllNodes, owned.Spec.NodeSelector = nil, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{onOwner}}}}
		s.Await(ctx, owning, reconcile.True("Initialized").After(s.Create(ctx, owned)))
		s.AwaitCount[*corev1.Pod](ctx, 1, reconcile.InPhase(corev1.PodRunning))
		s.Never(ctx, named, reconcile.True("Initialized"))

		By("publishing the other half")
		s.Await(ctx, named, reconcile.True("Initialized").After(s.Create(ctx, localTo(named.Status.NodeName, driver.slice("b", 2, "")))))
		s.AwaitCount[*corev1.Pod](ctx, 2, reconcile.InPhase(corev1.PodRunning))
		s.Never(ctx, waiting, reconcile.True("Initialized"))

		By("dropping the pod that still waits, and turning IGNORE_DRA_REQUESTS back on")
		s.Update(ctx, app, fixtures.Replicas(2))
		s.AwaitCount[*corev1.Pod](ctx, 2)
		s.Await(ctx, waiting, reconcile.True("Initialized").After(s.RestartKarpenter(ctx, e2e.Setting{Name: "IGNORE_DRA_REQUESTS", Value: "true"})))
	},
}))
