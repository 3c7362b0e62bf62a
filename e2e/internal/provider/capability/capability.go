// Package capability names what a spec may need and a cluster may lack.
package capability

import (
	"fmt"
	"slices"
	"strings"
)

// Capability is something that not every cluster offers.
type Capability string

// The capabilities, which package e2e describes.
const (
	AuditLog          Capability = "audit-log"
	Metrics           Capability = "metrics"
	NoOtherPools      Capability = "no-other-pools"
	NoOtherNodes      Capability = "no-other-nodes"
	QuickNodes        Capability = "quick-nodes"
	SimulatedWorld    Capability = "simulated-world"
	KWOKProvider      Capability = "kwok-provider"
	SimulatedAWS      Capability = "simulated-aws"
	KarpenterControl  Capability = "karpenter-control"
	RealKubelet       Capability = "real-kubelet"
	VirtualClock      Capability = "virtual-clock"
	Faults            Capability = "faults"
	KarpenterUpgrade  Capability = "karpenter-upgrade"
	KubernetesUpgrade Capability = "kubernetes-upgrade"
	InstanceTypes     Capability = "instance-types"
	GPUs              Capability = "gpus"
	Zones             Capability = "zones"
	Spot              Capability = "spot"
	ClassDrift        Capability = "class-drift"
	Reservation       Capability = "reservation"
	NodeFault         Capability = "node-fault"
)

// All lists the capabilities.
func All() []Capability {
	return []Capability{
		AuditLog, Metrics, NoOtherPools, NoOtherNodes, QuickNodes, SimulatedWorld, KWOKProvider, SimulatedAWS, KarpenterControl, RealKubelet, VirtualClock, Faults, KarpenterUpgrade, KubernetesUpgrade,
		InstanceTypes, GPUs, Zones, Spot, ClassDrift, Reservation, NodeFault,
	}
}

// Upgrades reports whether a spec with these needs starts on an older release.
func Upgrades(needs []Capability) bool {
	return slices.Contains(needs, KarpenterUpgrade) || slices.Contains(needs, KubernetesUpgrade)
}

// Lacks holds what a cluster does not offer, each with the reason.
type Lacks map[Capability]string

// Supports reports whether the cluster offers a capability.
func (l Lacks) Supports(capability Capability) bool { return l[capability] == "" }

// SkipReason says why a spec with these needs cannot run, or is empty if it can.
func (l Lacks) SkipReason(needs ...Capability) string {
	var reasons []string
	for _, need := range needs {
		if !l.Supports(need) {
			reasons = append(reasons, fmt.Sprintf("%s (%s)", need, l[need]))
		}
	}
	if len(reasons) == 0 {
		return ""
	}
	return "needs " + strings.Join(reasons, " and ")
}
