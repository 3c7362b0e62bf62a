package history

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/kwok/aws"
)

var kwokNodeClass = schema.GroupVersionKind{Group: "karpenter.kwok.sh", Version: "v1alpha1", Kind: "KWOKNodeClass"}

// alwaysWatched are the kinds in every history, besides the NodeClass's. ConfigMaps hold the instance ledger.
var alwaysWatched = []schema.GroupVersionKind{
	{Group: "karpenter.sh", Version: "v1", Kind: "NodePool"},
	{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	{Version: "v1", Kind: "Node"},
	{Version: "v1", Kind: "Pod"},
	{Version: "v1", Kind: "Event"},
	{Version: "v1", Kind: "ConfigMap"},
}

// Options fit a recording to its cluster.
type Options struct {
	// AuditLog is the file that the API server writes with [AuditPolicy]. Without one, the history is [History.Unaudited].
	AuditLog string
	// NodeClass is the kind of the provider's NodeClasses. By default it is KWOKNodeClass.
	NodeClass schema.GroupVersionKind
	// SecretNodeClass leaves out the NodeClasses' specs and annotations, as a real one's user data may hold credentials.
	SecretNodeClass bool
	// Includes limits the history to the objects for which it is ever true, with all their versions, events and requests.
	// It is asked about a request's object without labels. By default everything is included.
	Includes func(object Ref, labels map[string]string) bool
	// Shared fills in [History.Shared].
	Shared bool
	// EventsApart says that Events have an etcd of their own, as on many managed clusters.
	EventsApart bool
	// AWS is the simulator whose calls are recorded, if there is one. A call that it does not implement ends the recording.
	AWS *aws.Client
	// Upgraded says that the API server or the CRDs will be replaced. The recording then waits longer, and reads from etcd's revisions what a watch has lost.
	Upgraded bool
	// Packed keeps the objects compressed, for a large cluster. Read them with [As], [Change.Common] or [Change.JSON].
	Packed bool
	// Clock is the cluster's, if that is a virtual one.
	Clock *clock.Clock
}

// Start starts recording.
func (o Options) Start(ctx context.Context, config *rest.Config) (*Recorder, error) {
	config = kube.Unthrottled(config)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	mapper, err := apiutil.NewDynamicRESTMapper(config, httpClient)
	if err != nil {
		return nil, err
	}
	discoveryClient, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	o.NodeClass = cmp.Or(o.NodeClass, kwokNodeClass)
	r := newRecorder(ctx, discoveryClient.RESTClient(), mapper, o)
	for _, kind := range append([]schema.GroupVersionKind{o.NodeClass}, alwaysWatched...) {
		if err == nil {
			err = r.Watch(ctx, kind)
		}
	}
	if err == nil && o.AuditLog != "" {
		err = r.tailAuditLog(o.AuditLog)
	}
	if err == nil && o.AWS != nil {
		r.followAWS()
	}
	if err != nil {
		r.Stop()
		return nil, err
	}
	return r, nil
}
