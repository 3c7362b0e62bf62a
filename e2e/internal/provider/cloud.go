package provider

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/cloud"
)

var (
	// ErrRefused says that what was asked of the cloud makes no sense.
	ErrRefused = errors.New("the simulated cloud refused it")
	// ErrUnsupported refuses a change that this cloud cannot make, or that the provider's caches would hide.
	ErrUnsupported = errors.New("the simulated cloud does not implement the change")
	// ErrUnknownInstance says that a NodeClaim names an instance that the cloud has never had.
	ErrUnknownInstance = errors.New("the simulated cloud has no such instance")
)

// Cloud is the simulated cloud of one cluster.
type Cloud interface {
	// Ping returns nil if the [Simulator] answers.
	Ping(ctx context.Context) error
	// Record has a recording take in what is particular to this cloud.
	Record(options *history.Options)
	// UnimplementedCall finds a call that the cloud could not answer. A controller may exit for one as it starts.
	UnimplementedCall(ctx context.Context) error
	// NodeClassReady returns nil once a new NodeClass can launch nodes.
	NodeClassReady(ctx context.Context, api client.Client, name string) error
	// Steer returns what it takes to make some changes.
	Steer(changes []cloud.Change) (Steering, error)
	// Terminate ends a NodeClaim's instance behind Karpenter's back.
	Terminate(ctx context.Context, api client.Client, claim *karpv1.NodeClaim) error
	// Reset forgets a spec's instances and changes.
	Reset(ctx context.Context) error
}

// Steering is how a cloud is changed: by a call, by an edit of the NodeClass, or by one and then the other.
type Steering struct {
	Call func(context.Context) error
	// Class is an empty NodeClass of the type that Edit takes.
	Class client.Object
	Edit  func(client.Object) error
	// Conditions turn True once the controller has taken the edit in.
	Conditions []string
}
