package explore

import (
	"fmt"
	"strconv"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	autoscaling "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	overlayv1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/gpu"
)

var dedicated = corev1.Taint{Key: "example.com/dedicated", Effect: corev1.TaintEffectNoSchedule}

// objects returns all of the case's, each after what it depends on.
func (c Case) objects(class *karpv1.NodeClassReference) (objects []client.Object) {
	if c.usesDevices() {
		objects = append(objects, fixtures.DeviceClass(gpu.Driver))
	}
	for i, overlay := range c.Overlays {
		objects = append(objects, overlay.object(i))
	}
	for _, daemon := range c.Daemons {
		objects = append(objects, daemon.object())
	}
	for _, pool := range c.Pools {
		objects = append(objects, pool.object(class))
	}
	return append(objects, lo.FlatMap(c.Workloads, func(w Workload, _ int) []client.Object { return w.objects() })...)
}

func (p Pool) object(class *karpv1.NodeClassReference) *karpv1.NodePool {
	options := []fixtures.PoolOption{fixtures.InstanceTypes(p.InstanceTypes...), fixtures.CapacityTypes(p.CapacityTypes...), fixtures.NeverConsolidate()}
	for _, budget := range p.Budgets {
		options = append(options, fixtures.Budget(budget.Nodes, lo.Compact([]karpv1.DisruptionReason{budget.Reason})...))
	}
	if p.Policy != "" {
		options = append(options, fixtures.ConsolidationPolicy(p.Policy), fixtures.ConsolidateAfter(seconds(p.ConsolidateAfterSeconds)))
	}
	if p.ExpireAfterSeconds > 0 {
		options = append(options, fixtures.ExpireAfter(seconds(p.ExpireAfterSeconds)))
	}
	if p.GraceSeconds > 0 {
		options = append(options, fixtures.TerminationGracePeriod(seconds(p.GraceSeconds)))
	}
	pool := fixtures.NodePool(p.Name, append(options, p.scheduling()...)...)
	template := &pool.Spec.Template.Spec
	template.NodeClassRef, template.Requirements = class, append(template.Requirements, p.Requirements...)
	return pool
}

// scheduling returns the options that say which pods a NodePool takes, and how many.
func (p Pool) scheduling() []fixtures.PoolOption {
	return chosen([]choice[fixtures.PoolOption]{
		{p.Replicas > 0, fixtures.Static(int64(p.Replicas))},
		{p.Weight > 0 && p.Replicas == 0, fixtures.Weight(int32(p.Weight))},
		{p.LimitCPU > 0 && p.Replicas == 0, fixtures.Limit(corev1.ResourceCPU, strconv.Itoa(p.LimitCPU))},
		{p.LimitNodes > 0, fixtures.Limit("nodes", strconv.Itoa(p.LimitNodes))},
		{p.Tainted, fixtures.TemplateTaint(dedicated)},
	})
}

// objects returns the Deployment, after what its pods need and before any buffer.
func (w Workload) objects() (objects []client.Object) {
	options := append(w.placement(), fixtures.CPU(strconv.Itoa(w.MilliCPU)+"m"), fixtures.GracePeriod(seconds(w.GraceSeconds)))
	if w.ReadyAfterSeconds > 0 {
		options = append(options, fixtures.ReadyAfter(seconds(w.ReadyAfterSeconds)))
	}
	if w.VolumeZone != "" {
		volume, claim := fixtures.Volume(w.Name, w.VolumeZone)
		objects, options = append(objects, volume, claim), append(options, fixtures.Mounting(claim))
	}
	if w.Devices > 0 {
		template := fixtures.ResourceClaimTemplate(w.Name, fixtures.Devices(gpu.Driver, int64(w.Devices)))
		objects, options = append(objects, template), append(options, fixtures.Claiming(template))
	}
	deployment := fixtures.Replicated(w.Name, int32(w.Replicas), options...)
	if w.hasPDB() {
		objects = append(objects, fixtures.PDB(deployment, lo.Ternary(w.MinAvailable != "", fixtures.MinAvailable(w.MinAvailable), fixtures.MaxUnavailable(w.MaxUnavailable))))
	}
	objects = append(objects, deployment)
	if w.Buffer > 0 {
		objects = append(objects, &autoscaling.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: autoscaling.CapacityBufferSpec{
			ScalableRef: &autoscaling.ScalableRef{APIGroup: appsv1.GroupName, Kind: autoscaling.KindDeployment, Name: w.Name}, Replicas: new(int32(w.Buffer)),
		}})
	}
	return objects
}

func (w Workload) placement() []fixtures.PodOption {
	return chosen([]choice[fixtures.PodOption]{
		{w.Pool != "", fixtures.Selecting(karpv1.NodePoolLabelKey, w.Pool)},
		{w.OnePerNode, fixtures.OnePerNode()},
		{len(w.Requires) > 0, fixtures.Requiring(corev1.NodeSelectorTerm{MatchExpressions: w.Requires})},
		{len(w.Prefers) > 0, fixtures.Preferring(corev1.NodeSelectorTerm{MatchExpressions: w.Prefers})},
		{w.Tolerates, fixtures.Tolerating(dedicated)},
		{w.Spread != "", fixtures.Spread(w.Spread, 1, 1)},
		{w.Beside != "", fixtures.Beside(&metav1.ObjectMeta{Name: w.Beside}, corev1.LabelTopologyZone)},
		{w.HostPort > 0, fixtures.HostPort(int32(w.HostPort))},
		{w.GPUs > 0, fixtures.GPUs(int64(w.GPUs))},
	})
}

func (d Daemon) object() client.Object {
	options := Workload{Tolerates: true, HostPort: d.HostPort, Requires: d.Requires}.placement()
	return fixtures.DaemonSet(d.Name, append(options, fixtures.CPU(strconv.Itoa(d.MilliCPU)+"m"), fixtures.GracePeriod(time.Second))...)
}

// object gives each overlay a weight of its own, so that none conflicts with another.
func (o Overlay) object(index int) client.Object {
	return &overlayv1.NodeOverlay{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("overlay-", index+1)}, Spec: overlayv1.NodeOverlaySpec{
		Requirements:    []overlayv1.NodeSelectorRequirement{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{o.InstanceType}}},
		PriceAdjustment: &o.PriceAdjustment, Weight: new(int32(index + 1)),
	}}
}

type choice[T any] struct {
	wanted bool
	value  T
}

func chosen[T any](choices []choice[T]) []T {
	return lo.FilterMap(choices, func(c choice[T], _ int) (T, bool) { return c.value, c.wanted })
}
