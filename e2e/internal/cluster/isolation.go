package cluster

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
)

// NodeClassName is the NodeClass that NodePools use unless they name another.
const NodeClassName = "default"

// ErrNeedsDedicated is a shared cluster's refusal. It skips the spec, which is valid on a cluster of its own.
var ErrNeedsDedicated = errors.New("needs a cluster of its own")

// Isolation says how one spec may use its cluster, which is [Dedicated] to it or shared with a user's own objects.
type Isolation interface {
	// Namespace returns the spec's namespace, to be created.
	Namespace() *corev1.Namespace
	// NodeClass returns the one to create for the spec's NodePools, named [NodeClassName].
	NodeClass() client.Object
	// Shared reports whether the cluster is someone else's.
	Shared() bool
	// Confine adjusts an object that is about to be sent, or refuses it.
	Confine(object client.Object) error
	// Admit accounts for a confined object that is about to be stored, or refuses it.
	Admit(object client.Object) error
	// AllowNodes refuses a spec that could have more nodes at once than it may.
	AllowNodes(nodes int) error
	// MayChange refuses a stored object that is not the spec's to edit or delete.
	MayChange(object client.Object) error
	// Record adds to the options what fits them to the cluster, and starts recording.
	Record(ctx context.Context, options history.Options) (*history.Recorder, error)
	// RedactMetrics returns the part of a metrics scrape that may go into the history.
	RedactMetrics(scrape []byte) []byte
	// Redact returns a message as it may go into the artifacts.
	Redact(message string) string
	// Review looks for what the cluster, rather than Karpenter, has done in a finished history.
	Review(h *history.History) Review
	// Reset readies the cluster for another spec, after the verdict on one that had this namespace and created these objects.
	Reset(ctx context.Context, api client.Client, namespace string, created []client.Object) error
}

// Review is what the cluster has done to an attempt.
type Review struct {
	// InfraError says why no verdict can be given.
	InfraError error
	// ExternalCause says why no failure would be Karpenter's.
	ExternalCause error
	// Obstacle says why something may never have happened. It excuses a wait that timed out, and nothing else.
	Obstacle error
}
