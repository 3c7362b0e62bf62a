// Package role says which of a cloud's instance types, zones and settings play the parts that specs ask for.
package role

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// Zones is how many the specs ask for.
const Zones = 3

// Cloud has a zero value for each role that nothing plays.
type Cloud struct {
	// Large has at least twice the CPUs of Small, and costs more. GPU costs more than Small.
	Small, Large, GPU InstanceType
	Zones             []string
	CapacityTypes     []string
	// Drift is a merge patch for the NodeClass, which drifts its nodes.
	Drift       json.RawMessage `json:",omitempty"`
	Reservation Reservation
	Fault       Fault
}

// InstanceType is one of the cloud's.
type InstanceType struct {
	Name string `yaml:"name"`
	CPUs int64  `yaml:"cpus"`
	GPUs int64  `yaml:"gpus"`
}

// CPU returns a percentage of the type's CPUs, for a request or a limit. Pods can count on 60% of a node.
func (t InstanceType) CPU(percent int64) string {
	return resource.NewMilliQuantity(t.CPUs*percent*10, resource.DecimalSI).String()
}

// Reservation has room for a machine of the large type.
type Reservation struct {
	ID string
	// Select is a merge patch that has the NodeClass select it. A simulated cloud has none, and is steered instead.
	Select json.RawMessage `json:",omitempty"`
}

// Fault is a Node condition for which the provider has the node replaced, once it has held for so long.
type Fault struct {
	Type   corev1.NodeConditionType `yaml:"type"`
	Status corev1.ConditionStatus   `yaml:"status"`
	Reason string                   `yaml:"reason"`
	After  time.Duration            `yaml:"after"`
}

// Lacks names the roles that nothing plays, by their fields in the file of --cloud.
func (c Cloud) Lacks() capability.Lacks {
	lacks := capability.Lacks{}
	for _, role := range []struct {
		need    capability.Capability
		played  bool
		missing string
	}{
		{capability.InstanceTypes, c.Small.Name != "", "instanceTypes"},
		{capability.GPUs, c.GPU.Name != "", "instanceTypes.gpu"},
		{capability.Zones, len(c.Zones) >= Zones, fmt.Sprint(Zones, " zones")},
		{capability.Spot, slices.Contains(c.CapacityTypes, karpv1.CapacityTypeSpot), "spot among its capacityTypes"},
		{capability.ClassDrift, len(c.Drift) > 0, "drift"},
		{capability.Reservation, c.Reservation.ID != "", "reservation"},
		{capability.NodeFault, c.Fault.Type != "", "fault"},
	} {
		if !role.played {
			lacks[role.need] = "--cloud FILE must give " + role.missing
		}
	}
	return lacks
}
