package attempt

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// Reset readies the cluster for another spec. It runs after the verdict and with Karpenter stopped, so it
// can remove by force what the spec and Karpenter made. The restart clears Karpenter's counters and event dedupe.
func (a *Attempt) Reset(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, housekeepingTimeout)
	defer cancel()
	defer context.AfterFunc(a.Cluster.Alive(), cancel)()
	if err := a.StopKarpenter(ctx); err != nil {
		return err
	}
	// A terminating namespace admits no new pods. It takes seconds to go, which the next spec need not wait for.
	if err := a.API.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}); err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, a.sweep); err != nil {
		return fmt.Errorf("removing the spec's objects: %w", err)
	}
	for _, namespace := range []string{metav1.NamespaceDefault, a.Namespace} {
		if err := a.API.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(namespace)); err != nil {
			return err
		}
	}
	return a.StartKarpenter(ctx, nil)
}

// sweep destroys what is left, and reports whether there was nothing.
func (a *Attempt) sweep(ctx context.Context) (bool, error) {
	leftovers, err := a.madeByControllers(ctx)
	if err != nil {
		return false, err
	}
	clean := true
	for _, object := range slices.Concat(a.created, leftovers) {
		err := a.API.Delete(ctx, object, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
		if err == nil {
			clean = false
			err = a.API.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		}
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	return clean, nil
}

func (a *Attempt) madeByControllers(ctx context.Context) ([]client.Object, error) {
	var objects []client.Object
	for _, leftovers := range []struct {
		kind      schema.GroupVersionKind
		selection client.ListOption
	}{
		{appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), client.InNamespace(a.Namespace)},
		{corev1.SchemeGroupVersion.WithKind("Pod"), client.InNamespace(metav1.NamespaceAll)},
		{schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"}, client.InNamespace(metav1.NamespaceAll)},
		{corev1.SchemeGroupVersion.WithKind("Node"), client.InNamespace(metav1.NamespaceAll)},
		{corev1.SchemeGroupVersion.WithKind("ConfigMap"), client.HasLabels{cloud.InstanceLabel}},
	} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(leftovers.kind)
		if err := a.API.List(ctx, list, leftovers.selection); err != nil {
			return nil, err
		}
		for i := range list.Items {
			list.Items[i].SetGroupVersionKind(leftovers.kind)
			objects = append(objects, &list.Items[i])
		}
	}
	return objects, nil
}
