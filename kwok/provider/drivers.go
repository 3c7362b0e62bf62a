package provider

import (
	"context"
	"reflect"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// withDrivers tells Karpenter what each type's DRA and CSI drivers will report.
func withDrivers(offered []*cloudprovider.InstanceType, config cloud.Config) []*cloudprovider.InstanceType {
	if config.DRADriver == "" && config.VolumesPerCPU == 0 {
		return offered
	}
	return lo.Map(offered, func(it *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		it = withOfferings(it, it.Offerings...)
		if config.DRADriver != "" {
			describeDevices(it, config.DRADriver)
		}
		// The field is newer than the types that this package is also compiled against.
		if limits := reflect.ValueOf(it).Elem().FieldByName("VolumeAttachmentLimits"); limits.IsValid() && config.VolumesPerCPU > 0 {
			limits.Set(reflect.ValueOf(map[string]int{cloud.CSIDriver: volumeLimit(it, config)}))
		}
		return it
	})
}

func volumeLimit(it *cloudprovider.InstanceType, config cloud.Config) int {
	return config.VolumesPerCPU * int(it.Capacity.Cpu().Value())
}

// startDrivers publishes an instance's ResourceSlices and CSINode, which go when its Node does.
func (p *CloudProvider) startDrivers(ctx context.Context, instance cloud.Instance) error {
	node := &corev1.Node{}
	if err := p.api.Get(ctx, client.ObjectKey{Name: instance.NodeName}, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	owned := metav1.ObjectMeta{Name: node.Name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: lo.ToPtr(true)}}}
	var objects []client.Object
	if instance.VolumeLimit > 0 {
		limit := &storagev1.VolumeNodeResources{Count: lo.ToPtr(int32(instance.VolumeLimit))}
		driver := storagev1.CSINodeDriver{Name: cloud.CSIDriver, NodeID: node.Name, Allocatable: limit}
		objects = append(objects, &storagev1.CSINode{ObjectMeta: owned, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{driver}}})
	}
	if instance.DRADriver != "" {
		objects = append(objects, resourceSlices(instance, owned)...)
	}
	for _, object := range objects {
		if err := p.api.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

func hasDrivers(instance cloud.Instance) bool {
	return instance.DRADriver != "" || instance.VolumeLimit > 0
}
