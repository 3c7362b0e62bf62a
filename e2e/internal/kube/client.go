// Package kube makes API clients that know Kubernetes' kinds and Karpenter's, and has what every type of cluster is set up with.
package kube

import (
	"context"
	"time"

	_ "github.com/aws/karpenter-provider-aws/pkg/apis/v1" // adds its kinds to the scheme
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	_ "sigs.k8s.io/karpenter/kwok/apis/v1alpha1" // these add their kinds to the scheme
	_ "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	_ "sigs.k8s.io/karpenter/pkg/apis/v1"
	_ "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
)

func init() {
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme.Scheme))
}

// Unthrottled returns a copy of config that neither limits its requests nor prints the server's warnings.
func Unthrottled(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	return config
}

// NewClient returns a client with no cache, whose requests cannot hang.
func NewClient(config *rest.Config) (client.Client, error) {
	config = Unthrottled(config)
	config.Timeout = time.Minute
	return client.New(config, client.Options{Scheme: scheme.Scheme})
}

// ConflictBackoff outlasts a burst of writes by controllers to the object that is being edited.
var ConflictBackoff = wait.Backoff{Steps: 100, Duration: 20 * time.Millisecond, Jitter: 1}

// ListMetadata returns the metadata of a kind's objects. Each carries the kind, so that it can be deleted or patched.
func ListMetadata(ctx context.Context, api client.Client, kind schema.GroupVersionKind, options ...client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	objects := &metav1.PartialObjectMetadataList{}
	objects.SetGroupVersionKind(kind)
	err := api.List(ctx, objects, options...)
	for i := range objects.Items {
		objects.Items[i].SetGroupVersionKind(kind)
	}
	return objects.Items, err
}
