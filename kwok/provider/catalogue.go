package provider

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/kwok/gpu"
)

// The stock catalogue's figures, which the GPU types share.
const (
	spotShareOfPrice = 0.7
	podsPerNode      = 110
)

// extended adds the GPU types to the stock catalogue.
func extended(catalogue []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	if len(catalogue) == 0 {
		return nil
	}
	zones := sets.New[string]()
	for _, it := range catalogue {
		zones.Insert(it.Requirements.Get(corev1.LabelTopologyZone).Values()...)
	}
	for _, shape := range gpu.Types() {
		catalogue = append(catalogue, gpuType(shape, sets.List(zones), catalogue[0].Overhead))
	}
	for _, it := range catalogue {
		for _, offering := range it.Offerings {
			markUnreserved(offering)
		}
	}
	return catalogue
}

func gpuType(shape gpu.Type, zones []string, overhead *cloudprovider.InstanceTypeOverhead) *cloudprovider.InstanceType {
	var offerings cloudprovider.Offerings
	for _, zone := range zones {
		offerings = append(offerings,
			newOffering(karpv1.CapacityTypeSpot, zone, shape.Price*spotShareOfPrice),
			newOffering(karpv1.CapacityTypeOnDemand, zone, shape.Price))
	}
	cpus := strconv.FormatInt(shape.CPUs, 10)
	memory := resource.NewQuantity(shape.MemoryGiB<<30, resource.BinarySI)
	return &cloudprovider.InstanceType{
		Name: shape.Name,
		Requirements: scheduling.NewRequirements(
			oneOf(corev1.LabelInstanceTypeStable, shape.Name),
			oneOf(corev1.LabelArchStable, karpv1.ArchitectureAmd64),
			oneOf(corev1.LabelOSStable, string(corev1.Linux)),
			oneOf(corev1.LabelTopologyZone, zones...),
			oneOf(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand),
			oneOf(v1alpha1.InstanceFamilyLabelKey, "g"),
			oneOf(v1alpha1.InstanceSizeLabelKey, cpus),
			oneOf(v1alpha1.InstanceCPULabelKey, cpus),
			oneOf(v1alpha1.InstanceMemoryLabelKey, memory.String()),
		),
		Offerings: offerings,
		Capacity: corev1.ResourceList{
			corev1.ResourceCPU:              resource.MustParse(cpus),
			corev1.ResourceMemory:           *memory,
			corev1.ResourcePods:             *resource.NewQuantity(podsPerNode, resource.DecimalSI),
			corev1.ResourceEphemeralStorage: resource.MustParse("20Gi"),
			gpu.Resource:                    *resource.NewQuantity(shape.GPUs, resource.DecimalSI),
		},
		Overhead: overhead,
	}
}

func newOffering(capacityType, zone string, price float64) listing {
	return listed(cloudprovider.Offering{
		Requirements: scheduling.NewRequirements(
			oneOf(karpv1.CapacityTypeLabelKey, capacityType),
			oneOf(corev1.LabelTopologyZone, zone)),
		Price:     price,
		Available: true,
	})
}

func zoneOf(offering listing) string {
	return offering.Requirements.Get(corev1.LabelTopologyZone).Any()
}

func capacityTypeOf(offering listing) string {
	return offering.Requirements.Get(karpv1.CapacityTypeLabelKey).Any()
}

// withOfferings copies a type. The catalogue's own entries are shared, and cache values derived from their offerings.
func withOfferings(it *cloudprovider.InstanceType, offerings ...listing) *cloudprovider.InstanceType {
	return &cloudprovider.InstanceType{
		Name:         it.Name,
		Requirements: scheduling.NewRequirements(it.Requirements.Values()...),
		Offerings:    offerings,
		Capacity:     it.Capacity,
		Overhead:     it.Overhead,
	}
}

func oneOf(key string, values ...string) *scheduling.Requirement {
	return scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...)
}
