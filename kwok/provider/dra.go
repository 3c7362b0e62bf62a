//go:build !no_dra

package provider

import (
	"fmt"
	"unique"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

const gibibyte = 1 << 30

// slicesOf describes the GPUs of one instance. Counters and devices cannot share a slice.
func slicesOf(gpus int64, sharing gpu.Sharing) []resourcev1.ResourceSliceSpec {
	model, memory := "small", int64(16*gibibyte)
	if gpus > 2 {
		model, memory = "large", 80*gibibyte
	}
	var devices, counters resourcev1.ResourceSliceSpec
	for index := range gpus {
		name := fmt.Sprint("gpu-", index)
		device := func(name, profile string, bytes int64) resourcev1.Device {
			return resourcev1.Device{
				Name:       name,
				Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{gpu.Model: {StringValue: &model}, gpu.Index: {IntValue: &index}, gpu.Profile: {StringValue: &profile}},
				Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{gpu.Memory: {Value: *resource.NewQuantity(bytes, resource.BinarySI)}},
			}
		}
		offered := []resourcev1.Device{device(name, "whole", memory)}
		switch sharing {
		case gpu.Shared:
			whole, step := offered[0].Capacity[gpu.Memory], resource.NewQuantity(2*gibibyte, resource.BinarySI)
			whole.RequestPolicy = &resourcev1.CapacityRequestPolicy{Default: lo.ToPtr(whole.Value), ValidRange: &resourcev1.CapacityRequestPolicyRange{Min: step, Step: step}}
			offered[0].Capacity[gpu.Memory], offered[0].AllowMultipleAllocations = whole, lo.ToPtr(true)
		case gpu.Partitioned:
			offered = append(offered, device(name+"-half-0", "half", memory/2), device(name+"-half-1", "half", memory/2))
			for i := range offered {
				offered[i].ConsumesCounters = []resourcev1.DeviceCounterConsumption{{CounterSet: name, Counters: memoryOf(offered[i])}}
			}
			counters.SharedCounters = append(counters.SharedCounters, resourcev1.CounterSet{Name: name, Counters: memoryOf(offered[0])})
		case gpu.Whole:
		}
		devices.Devices = append(devices.Devices, offered...)
	}
	return lo.Filter([]resourcev1.ResourceSliceSpec{counters, devices}, func(s resourcev1.ResourceSliceSpec, _ int) bool { return len(s.Devices)+len(s.SharedCounters) > 0 })
}

func memoryOf(device resourcev1.Device) map[string]resourcev1.Counter {
	return map[string]resourcev1.Counter{gpu.Memory: {Value: device.Capacity[gpu.Memory].Value}}
}

func bridgeOf(device resourcev1.Device) int64 { return *device.Attributes[gpu.Index].IntValue / 2 }

// describeDevices tells Karpenter what the nodes of a type will publish, and which of their devices will share a bridge.
func describeDevices(it *cloudprovider.InstanceType, sharing gpu.Sharing) {
	driver, pool, gpus := unique.Make(gpu.Driver), cloudprovider.ResourcePool{Name: unique.Make(it.Name)}, it.Capacity[gpu.Resource]
	bridged := map[int64][]cloudprovider.DeviceID{}
	for _, slice := range slicesOf(gpus.Value(), sharing) {
		template := &cloudprovider.ResourceSliceTemplate{Driver: driver, Pool: pool, SharedCounters: slice.SharedCounters}
		for _, d := range slice.Devices {
			template.Devices = append(template.Devices, cloudprovider.Device{
				Name: unique.Make(d.Name), Attributes: d.Attributes, Capacity: d.Capacity,
				AllowMultipleAllocations: lo.FromPtr(d.AllowMultipleAllocations), ConsumesCounters: d.ConsumesCounters,
			})
			bridged[bridgeOf(d)] = append(bridged[bridgeOf(d)], cloudprovider.DeviceID{Driver: driver, Pool: pool.Name, Device: unique.Make(d.Name)})
		}
		it.DynamicResources.ResourceSliceTemplates = append(it.DynamicResources.ResourceSliceTemplates, template)
	}
	for _, devices := range bridged {
		it.DynamicResources.AttributeBindings = append(it.DynamicResources.AttributeBindings, &cloudprovider.AttributeBinding{Attribute: gpu.Driver + "/" + gpu.Bridge, Devices: devices})
	}
}

// resourceSlices returns what a node's DRA driver publishes.
func resourceSlices(instance cloud.Instance, owned metav1.ObjectMeta) (objects []client.Object) {
	gpus := instance.Capacity[gpu.Resource]
	specs := slicesOf(gpus.Value(), instance.DRADriver)
	for i, spec := range specs {
		spec.Driver, spec.NodeName = gpu.Driver, &instance.NodeName
		spec.Pool = resourcev1.ResourcePool{Name: instance.NodeName, Generation: 1, ResourceSliceCount: int64(len(specs))}
		for _, device := range spec.Devices {
			device.Attributes[gpu.Bridge] = resourcev1.DeviceAttribute{StringValue: lo.ToPtr(fmt.Sprint(digest(instance.NodeName)[:8], "-", bridgeOf(device)))}
		}
		owned.Name = fmt.Sprint(instance.NodeName, "-", i)
		objects = append(objects, &resourcev1.ResourceSlice{ObjectMeta: owned, Spec: spec})
	}
	return objects
}
