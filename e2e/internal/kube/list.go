package kube

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
