package suites

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// The steps that the specs of dynamic resource allocation share.

// withDRA completes a spec in which Karpenter heeds ResourceClaims.
func withDRA(spec e2e.Spec) e2e.Spec {
	spec.Releases, spec.AnyClock = cmp.Or(spec.Releases, ">=1.14"), true
	spec.Needs = append(spec.Needs, e2e.SimulatedWorld, e2e.KWOKProvider)
	spec.Settings = []e2e.Setting{{Name: "IGNORE_DRA_REQUESTS", Value: "false"}}
	return spec
}

func installGPUDriver(ctx context.Context, s *e2e.Scenario, sharing gpu.Sharing) {
	GinkgoHelper()
	if sharing != gpu.Whole {
		skipWithoutDeviceSharing(s)
	}
	s.Steer(ctx, cloud.InstallDRADriver(sharing))
	s.Create(ctx, fixtures.DeviceClass(gpu.Driver))
}

func skipWithoutDeviceSharing(s *e2e.Scenario) {
	if !s.OnKubernetes(">=1.36") {
		Skip("needs consumable capacity and partitionable devices, which Kubernetes turns on in 1.36")
	}
}

// draPool has a cheaper type without GPUs, for a wrong choice to fall on.
func draPool(name string, options ...fixtures.PoolOption) *karpv1.NodePool {
	types := fixtures.InstanceTypes(fixtures.TypeWith1CPU, fixtures.TypeWith2CPUs, fixtures.TypeWith4CPUs, gpu.TypeWith1, gpu.TypeWith2, gpu.TypeWith4)
	return fixtures.NodePool(name, append([]fixtures.PoolOption{types}, options...)...)
}

func gpus(count int64, expressions ...string) resourcev1.DeviceRequest {
	return fixtures.Devices(gpu.Driver, count, expressions...)
}

func gpuWith(attribute, value string) string {
	return fmt.Sprintf("device.attributes[%q].%s == %q", gpu.Driver, attribute, value)
}

func gpuAt(index int) string {
	return fmt.Sprintf("device.attributes[%q].%s == %d", gpu.Driver, gpu.Index, index)
}

func onType(name string) fixtures.PodOption {
	return fixtures.Selecting(corev1.LabelInstanceTypeStable, name)
}

// taking has a request consume a part of each device's capacity.
func taking(request resourcev1.DeviceRequest, capacity resourcev1.QualifiedName, quantity string) resourcev1.DeviceRequest {
	request.Exactly.Capacity = &resourcev1.CapacityRequirements{Requests: map[resourcev1.QualifiedName]resource.Quantity{capacity: resource.MustParse(quantity)}}
	return request
}

// firstOf asks for the first of these that can be had. They are named s0, s1 and so on.
func firstOf(choices ...resourcev1.DeviceRequest) (request resourcev1.DeviceRequest) {
	for i, choice := range choices {
		exact := choice.Exactly
		request.FirstAvailable = append(request.FirstAvailable, resourcev1.DeviceSubRequest{
			Name: fmt.Sprint("s", i), DeviceClassName: exact.DeviceClassName, Selectors: exact.Selectors, AllocationMode: exact.AllocationMode, Count: exact.Count, Capacity: exact.Capacity,
		})
	}
	return request
}

// firstReleaseGaps is for a spec with cases that [expectNodesFor] and [expectRefused] leave out on 1.14.
func firstReleaseGaps() e2e.Difference {
	return e2e.Difference{Releases: "1.14", Behaviour: "A request with firstAvailable gets no node, and one for all GPUs gets a node that has none."}
}

// deviceUser is a pod with a ResourceClaim of its own.
type deviceUser struct {
	requests    []resourcev1.DeviceRequest
	constraints []resourcev1.DeviceConstraint
	options     []fixtures.PodOption
}

func asking(requests ...resourcev1.DeviceRequest) deviceUser { return deviceUser{requests: requests} }

func (u deviceUser) with(options ...fixtures.PodOption) deviceUser {
	u.options = slices.Concat(u.options, options)
	return u
}

// matching wants the devices of the named requests, or of all, to have one value of an attribute.
func (u deviceUser) matching(attribute string, requests ...string) deviceUser {
	u.constraints = append(slices.Clip(u.constraints), resourcev1.DeviceConstraint{Requests: requests, MatchAttribute: new(resourcev1.FullyQualifiedName(attribute))})
	return u
}

func (u deviceUser) meetsFirstReleaseGaps() bool {
	return slices.ContainsFunc(u.requests, func(request resourcev1.DeviceRequest) bool {
		exact := request.Exactly
		return exact == nil || exact.DeviceClassName == gpu.Driver && exact.AllocationMode == resourcev1.DeviceAllocationModeAll
	})
}

func (u deviceUser) times(count int) []deviceUser { return slices.Repeat([]deviceUser{u}, count) }

func (u deviceUser) create(ctx context.Context, s *e2e.Scenario, name string, pool *karpv1.NodePool) *corev1.Pod {
	GinkgoHelper()
	template := fixtures.ResourceClaimTemplate(name, u.requests...)
	template.Spec.Spec.Devices.Constraints = u.constraints
	pod := fixtures.Pod(name, append(u.options, fixtures.On(pool), fixtures.Claiming(template))...)
	s.Create(ctx, template, pod)
	return pod
}

// batch is pods that are pending together, in a NodePool of their own, and the types of the nodes that they are to get.
type batch struct {
	name  string
	pods  []deviceUser
	nodes []string
}

// expectNodesFor leaves it to kube-scheduler to confirm that the devices are there. A NodeClaim is to name drivers to wait for only if its pods have devices.
func expectNodesFor(ctx context.Context, s *e2e.Scenario, batches ...batch) {
	GinkgoHelper()
	batches = slices.DeleteFunc(batches, func(b batch) bool {
		return slices.ContainsFunc(b.pods, deviceUser.meetsFirstReleaseGaps) && s.On("1.14")
	})
	By("having all pods wait, before there is a NodePool")
	pools, pods := make([]*karpv1.NodePool, len(batches)), make([][]*corev1.Pod, len(batches))
	for i, b := range batches {
		pools[i] = draPool(b.name)
		for j, user := range b.pods {
			pods[i] = append(pods[i], user.create(ctx, s, fmt.Sprint(b.name, "-", j), pools[i]))
		}
	}
	for _, pod := range slices.Concat(pods...) {
		s.First(ctx, pod, unschedulable())
	}
	createPoolsUntilReady(ctx, s, pools...)
	for i, b := range batches {
		By("seeing the nodes for " + b.name)
		for _, pod := range pods[i] {
			s.Await(ctx, pod, reconcile.InPhase(corev1.PodRunning))
		}
		Expect(typesLaunchedIn(ctx, s, pools[i])).To(ConsistOf(b.nodes), "the nodes for %s", b.name)
		namesDrivers := reconcile.HasAnnotation(karpv1.DRADriversAnnotationKey)
		if len(b.pods[0].requests) == 0 {
			namesDrivers = reconcile.Not(namesDrivers)
		}
		for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pools[i])) {
			s.Expect(ctx, claim, namesDrivers)
		}
	}
}

func typesLaunchedIn(ctx context.Context, s *e2e.Scenario, pool *karpv1.NodePool) (types []string) {
	GinkgoHelper()
	for _, claim := range s.Ever[*karpv1.NodeClaim](ctx, reconcile.InPool(pool)) {
		types = append(types, claim.Labels[corev1.LabelInstanceTypeStable])
	}
	return types
}

// refusal is a pod that is to get no node, with a text from the event that says why.
type refusal struct {
	name string
	pod  deviceUser
	says string
}

const noAllocation = "no instance type can satisfy the allocation"

// expectRefused ends with a pod that does get a node from the same NodePool.
func expectRefused(ctx context.Context, s *e2e.Scenario, served deviceUser, refusals ...refusal) {
	GinkgoHelper()
	refusals = slices.DeleteFunc(refusals, func(r refusal) bool { return r.pod.meetsFirstReleaseGaps() && s.On("1.14") })
	By("seeing Karpenter decline the pods that no node would satisfy")
	pool := draPool("refusing")
	createPoolsUntilReady(ctx, s, pool)
	var pods []*corev1.Pod
	for _, r := range refusals {
		pods = append(pods, r.pod.create(ctx, s, r.name, pool))
	}
	for i, pod := range pods {
		s.Await(ctx, pod, reconcile.Event("FailedScheduling", refusals[i].says))
	}
	Expect(claimsEverIn(ctx, s, pool)).To(BeEmpty(), "the NodeClaims for the pods that cannot run")

	By("asking that NodePool for what it can give")
	for _, pod := range pods {
		s.Delete(ctx, pod)
	}
	s.AwaitRunning(ctx, served.create(ctx, s, "served", pool))
}
