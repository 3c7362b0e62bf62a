package e2e

import (
	"github.com/onsi/ginkgo/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/kwok/stages"
)

// Capability is something that a spec needs and not every cluster offers.
type Capability = capability.Capability

// The capabilities. RealKubelet takes --cluster kind, the providers' own their --provider, and the upgrades --upgrade-from.
const (
	// AuditLog is for conditions on Karpenter's requests, such as reconcile.Evicted.
	AuditLog = capability.AuditLog
	// Metrics is for [Scenario.AwaitMetric] and [Scenario.AwaitDisruptionPasses].
	Metrics = capability.Metrics
	// NoOtherPools is for what Karpenter reports of the whole cluster, such as [EligibleNodes].
	NoOtherPools = capability.NoOtherPools
	// NoOtherNodes is for what Karpenter does once the cluster has no Node at all.
	NoOtherNodes = capability.NoOtherNodes
	// QuickNodes is for a set-up that must beat a timer: a node is ready within 30 s.
	QuickNodes = capability.QuickNodes
	// SimulatedWorld is for the simulated cloud, its instance types and zones, and nodes and pods that do as they are told.
	SimulatedWorld = capability.SimulatedWorld
	// KWOKProvider is for what only --provider kwok has: its NodeClass, labels, repair policies and drift, and the ledger's details.
	KWOKProvider = capability.KWOKProvider
	// SimulatedAWS is for [Scenario.AWS]. Only --provider aws selects a spec that needs it.
	SimulatedAWS = capability.SimulatedAWS
	// KarpenterControl is for stopping and starting Karpenter.
	KarpenterControl = capability.KarpenterControl
	// RealKubelet is for [Scenario.RealNode], and the containers that run on it.
	RealKubelet = capability.RealKubelet
	// VirtualClock is for a wait that would be too long on the real clock. It implies [Spec.AnyClock].
	VirtualClock = capability.VirtualClock
	// Faults is for [Scenario.HoldWatch], [Scenario.FailToStartKarpenter] and [LeaderElection]. It takes local, and the spec's cluster cannot be kept.
	Faults = capability.Faults
	// KarpenterUpgrade starts the spec on the Karpenter that --upgrade-from names, for [Scenario.UpgradeKarpenter].
	KarpenterUpgrade = capability.KarpenterUpgrade
	// KubernetesUpgrade starts the spec on the Kubernetes that --upgrade-from names, for [Scenario.UpgradeKubernetes].
	KubernetesUpgrade = capability.KubernetesUpgrade

	// InstanceTypes is for [Scenario.Small] and [Scenario.Large]. An existing cluster has it, and those below, from --cloud.
	InstanceTypes = capability.InstanceTypes
	// GPUs is for [Scenario.GPU].
	GPUs = capability.GPUs
	// Zones is for [Scenario.Zone].
	Zones = capability.Zones
	// Spot is for a NodePool that allows spot capacity, which is then the cheapest.
	Spot = capability.Spot
	// ClassDrift is for [Scenario.DriftClass].
	ClassDrift = capability.ClassDrift
	// Reservation is for [Scenario.Reserve].
	Reservation = capability.Reservation
	// NodeFault is for [Scenario.BreakNode]. On a simulated cloud it takes the virtual clock.
	NodeFault = capability.NodeFault
)

// requireWorldFor skips a spec whose object asks a simulated node or pod for something that a real one would ignore.
func (s *Scenario) requireWorldFor(object client.Object) {
	ginkgo.GinkgoHelper()
	// Another provider's simulated world does not serve the kind.
	if _, stock := object.(*v1alpha1.KWOKNodeClass); stock && s.attempt.Lacks.Supports(SimulatedWorld) {
		s.require(KWOKProvider)
	}
	annotations := object.GetAnnotations()
	if pod, _ := kube.PodOf(object); pod != nil {
		annotations = pod.Annotations
	}
	for _, steering := range []string{stages.ReadyAnnotation, stages.ReadyAfterAnnotation, stages.ExitCodeAnnotation} {
		if _, steered := annotations[steering]; steered {
			s.require(SimulatedWorld)
		}
	}
}

// Supports reports whether the cluster has a capability, for a further assertion that the spec can do without.
func (s *Scenario) Supports(need Capability) bool { return s.attempt.Lacks.Supports(need) }

// require skips a spec that turns out to use what the cluster lacks, although it did not say so.
func (s *Scenario) require(need Capability) {
	ginkgo.GinkgoHelper()
	if reason := s.attempt.Lacks.SkipReason(need); reason != "" {
		ginkgo.Skip(reason)
	}
}
