package cloud

import (
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/kwok/gpu"
)

const (
	// LedgerNamespace holds the instance ledger: one ConfigMap for each running instance.
	LedgerNamespace = "plumbline-cloud"
	// InstanceLabel marks a ledger entry. Its value is a digest of the provider ID, which is no valid label value.
	InstanceLabel = "plumbline.test/instance"

	instanceKey = "instance"
)

// Instance is a simulated machine. It exists from its launch to its termination, with or without a Node.
type Instance struct {
	ProviderID  string              `json:"providerID"`
	NodeClaim   string              `json:"nodeClaim"`
	NodeName    string              `json:"nodeName"`
	Image       string              `json:"image,omitempty"`
	Labels      map[string]string   `json:"labels"`
	Annotations map[string]string   `json:"annotations,omitempty"`
	Capacity    corev1.ResourceList `json:"capacity"`
	Allocatable corev1.ResourceList `json:"allocatable"`
	// NoDevicePlugin says that the instance's Node does not advertise its GPUs.
	NoDevicePlugin bool `json:"noDevicePlugin,omitempty"`
	// DRADriver and VolumeLimit are for its drivers to publish, DriversAfterSeconds after its Node.
	DRADriver           gpu.Sharing `json:"draDriver,omitempty"`
	VolumeLimit         int         `json:"volumeLimit,omitempty"`
	DriversAfterSeconds int         `json:"driversAfterSeconds,omitempty"`
	// BootsAt is when the instance creates its Node, and Booted says that it has.
	BootsAt time.Time `json:"bootsAt"`
	Booted  bool      `json:"booted"`
}

// InstanceIn reads a ledger entry.
func InstanceIn(entry *corev1.ConfigMap) (Instance, error) {
	var instance Instance
	if err := json.Unmarshal([]byte(entry.Data[instanceKey]), &instance); err != nil {
		return Instance{}, fmt.Errorf("ledger entry %s: %w", entry.Name, err)
	}
	return instance, nil
}

// StoreIn writes the instance into a ledger entry.
func (i Instance) StoreIn(entry *corev1.ConfigMap) error {
	text, err := json.Marshal(i)
	if err != nil {
		return err
	}
	entry.Data = map[string]string{instanceKey: string(text)}
	return nil
}
