package attempt

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// ErrTrespass is the refusal of [Terms]. It skips the spec, which is sound on a cluster of its own.
var ErrTrespass = errors.New("needs a cluster of its own")

// ErrKarpenterDown ends a run on someone else's cluster, where plumbline cannot start another.
var ErrKarpenterDown = errors.New("the cluster's Karpenter is down, or does not serve the node class's kind")

// Review is what the cluster has done to an attempt.
type Review struct {
	// InfraError says why no verdict can be given.
	InfraError error
	// ExternalCause says why no failure would be Karpenter's.
	ExternalCause error
	// Obstacle says why something may never have happened. It excuses a wait that timed out, and nothing else.
	Obstacle error
}

// Cluster is what an attempt needs of a cluster, of whatever type.
type Cluster interface {
	health.Cluster
	KubernetesRestConfig() *rest.Config
	StartKarpenter(ctx context.Context, settings map[string]string) error
	StopKarpenter(ctx context.Context) error
	KarpenterMetrics(ctx context.Context) ([]byte, error)
	// Terms returns the terms for one attempt at a spec with these needs.
	Terms(needs []capability.Capability) Terms
}

// Terms say how an attempt may use its cluster: as its [Owner], or as a guest in someone else's.
type Terms interface {
	// Namespace returns the spec's namespace, to be created.
	Namespace() *corev1.Namespace
	// NodeClass returns the class to create for the spec's pools, named [NodeClassName].
	NodeClass() client.Object
	// Shared reports whether the cluster is someone else's.
	Shared() bool
	// Confine adjusts an object that is about to be sent, or refuses it.
	Confine(object client.Object) error
	// Admit accounts for a confined object that is about to be stored, or refuses it.
	Admit(object client.Object) error
	// MayChange refuses a stored object that is not the spec's to edit or delete.
	MayChange(object client.Object) error
	// Record starts the attempt's recording.
	Record(ctx context.Context, a *Attempt) (*history.Recorder, error)
	// RedactMetrics returns the part of a metrics scrape that may go into the history.
	RedactMetrics(scrape []byte) []byte
	// Redact returns a message as it may go into the artifacts.
	Redact(message string) string
	// Review looks for what the cluster, rather than Karpenter, has done in a finished history.
	Review(h *history.History) Review
	// Reset readies the cluster for another spec, after the verdict.
	Reset(ctx context.Context, a *Attempt) error
}
