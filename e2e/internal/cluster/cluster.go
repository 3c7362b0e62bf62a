// Package cluster says what plumbline needs of a cluster, of whatever type, and drives one in the same way for specs, explored cases and rehearsals.
// Package environment opens the clusters.
package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// ErrKarpenterDown ends a run on a shared cluster, where plumbline cannot start another.
var ErrKarpenterDown = errors.New("the cluster's Karpenter is down, or does not serve the NodeClass's kind")

// VirtualClockAnnotation is on the ledger's namespace in a cluster whose time may skip.
const VirtualClockAnnotation = "plumbline.test/virtual-clock"

// LeaderElectionSetting turns leader election on in a local cluster.
const LeaderElectionSetting = "PLUMBLINE_LEADER_ELECTION"

// Cluster is a running cluster with Karpenter in it. It returns an error for what its type cannot do.
type Cluster interface {
	health.Cluster
	GetKubeconfig() string
	KubernetesRestConfig() *rest.Config
	// Cloud is the simulated cloud behind Karpenter.
	Cloud() provider.Cloud
	// Isolation returns how one spec with these needs may use the cluster.
	Isolation(needs []capability.Capability) Isolation

	StartKarpenter(ctx context.Context, settings map[string]string) error
	StopKarpenter(ctx context.Context) error
	// UpgradeKarpenter applies the new CRDs, and then swaps the controller.
	UpgradeKarpenter(ctx context.Context, settings map[string]string) error
	// RollBackKarpenter swaps the controller back, and then the CRDs.
	RollBackKarpenter(ctx context.Context, settings map[string]string) error
	UpgradeKubernetes(ctx context.Context) error
	// OutageEndsKarpenter reports whether Karpenter holds a lease, which it may lose while Kubernetes is upgraded.
	OutageEndsKarpenter() bool
	// Proxy is nil unless Karpenter's requests pass through one.
	Proxy() *fault.Proxy

	KarpenterMetrics(ctx context.Context) ([]byte, error)
	// KarpenterMetricsURL is empty if the metrics are reached through the API server.
	KarpenterMetricsURL() string
	// AuditLog is a path, or empty if there is none.
	AuditLog() string
	// GatherLogs returns the paths of the logs, each named after its component. Their files only ever grow.
	GatherLogs(ctx context.Context) ([]string, error)

	// Keep leaves the cluster running after this program has ended.
	Keep() error
	Destroy(ctx context.Context) error
}

// Covered is a [Cluster] whose Karpenter may have been built with Go's coverage.
type Covered interface {
	// Coverage returns a profile of what Karpenter has run since the last call.
	Coverage(ctx context.Context) ([]byte, error)
}

// Diagnose returns the death of a component if there was one, and otherwise err, which is likely just its echo.
func Diagnose(cluster Cluster, err error) error {
	if err != nil {
		// A connection breaks a moment before its process is seen to have ended.
		select {
		case <-cluster.Alive().Done():
		case <-time.After(time.Second):
		}
	}
	if death := context.Cause(cluster.Alive()); death != nil {
		return death
	}
	return err
}

// SimulatorChecks asks a provider's simulator for a sign of life, if it has one.
func SimulatorChecks(p provider.Provider, cloud provider.Cloud) []health.Check {
	if simulator := p.Source().Simulator; simulator != nil {
		return []health.Check{{Component: simulator.Program, Ask: cloud.Ping}}
	}
	return nil
}

// Dead is what Alive returns for a cluster that is not running.
func Dead(cause error) context.Context {
	ended, end := context.WithCancelCause(context.Background())
	end(cause)
	return ended
}

// reserved would move Karpenter off its cluster, off loopback or off its clock, or out of plumbline's sight.
var reserved = []string{
	"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "METRICS_PORT", "HEALTH_PROBE_PORT",
	"DISABLE_LEADER_ELECTION", "LEADER_ELECTION_NAME", "LEADER_ELECTION_NAMESPACE", build.BindHostVariable, clock.Variable,
}

// Reserves reports whether a setting of Karpenter's is one that only plumbline may give.
func Reserves(p provider.Provider, setting string) bool {
	return slices.Contains(reserved, setting) || p.Reserves(setting)
}

// Refusing is a cluster that outlives a Karpenter which exits as it starts.
type Refusing interface {
	// RefusalOf returns what Karpenter logged before it exited with an error, or "" if it did not.
	RefusalOf(ctx context.Context, settings map[string]string) (string, error)
}
