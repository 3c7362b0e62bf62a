package machines

import (
	"fmt"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/api"
	"github.com/plumbline/plumbline/kwok/aws/internal/userdata"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// plan is what an instance puts in the cluster.
type plan struct {
	cloud.Instance
	reservation string
	taints      []corev1.Taint
}

func planFor(boot api.Boot) (plan, error) {
	instance, t := boot.Instance, boot.Type
	kubelet, err := userdata.Parse(instance.Template.UserData)
	if err != nil {
		return plan{}, fmt.Errorf("the user data of %s: %w", instance.ID, err)
	}
	capacity, allocatable := resourcesOf(t, instance.Template.VolumesGiB, kubelet)
	return plan{reservation: instance.Reservation, taints: kubelet.Taints, Instance: cloud.Instance{
		ProviderID: instance.ProviderID(),
		NodeName:   instance.ID,
		Image:      instance.Image.ID,
		// Only what a kubelet and a cloud controller manager add: the rest is Karpenter's work, and under test.
		Labels: lo.Assign(kubelet.Labels, map[string]string{
			corev1.LabelHostname:           instance.ID,
			corev1.LabelOSStable:           string(corev1.Linux),
			corev1.LabelArchStable:         awsv1.AWSToKubeArchitectures[t.Architecture],
			corev1.LabelInstanceTypeStable: t.Name,
			corev1.LabelTopologyZone:       instance.Zone,
			corev1.LabelTopologyRegion:     aws.Region,
		}),
		Annotations:    map[string]string{"kwok.x-k8s.io/node": "fake"},
		Capacity:       capacity,
		Allocatable:    allocatable,
		NoDevicePlugin: boot.NoDevicePlugin,
	}}, nil
}

func (p plan) node() *corev1.Node {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: p.NodeName, Labels: p.Labels, Annotations: p.Annotations},
		Spec:       corev1.NodeSpec{ProviderID: p.ProviderID, Taints: p.taints},
		Status:     corev1.NodeStatus{Capacity: p.Capacity, Allocatable: p.Allocatable, Phase: corev1.NodePending},
	}
	if p.NoDevicePlugin {
		node.Status.Capacity, node.Status.Allocatable = withoutDevices(p.Capacity), withoutDevices(p.Allocatable)
	}
	// A client decodes the server's answer into the object that it sent.
	return node.DeepCopy()
}

func (p plan) ledgerEntry() (*corev1.ConfigMap, error) {
	entry := emptyEntry(p.NodeName)
	entry.Labels = map[string]string{cloud.InstanceLabel: p.NodeName}
	if p.reservation != "" {
		entry.Labels[cloud.ReservationLabel] = p.reservation
	}
	return entry, p.StoreIn(entry)
}

func emptyEntry(id string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: cloud.LedgerNamespace, Name: id}}
}
