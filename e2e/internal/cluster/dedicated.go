package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/klient/wait"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// ResetTimeout allows for a restart of Karpenter in a pod, on a busy machine.
const ResetTimeout = 3 * time.Minute

const sweepInterval = 20 * time.Millisecond

// Dedicated is the isolation on a cluster that plumbline made, where a spec may do anything.
type Dedicated struct {
	Cluster  Cluster
	Provider provider.Provider
	// Needs are the spec's.
	Needs []capability.Capability
	// SystemObjects matches what belongs to the cluster itself, which a reset leaves alone. It may be nil.
	SystemObjects func(history.Ref) bool
	// Hidden matches what the spec does not see. It may be nil.
	Hidden func(history.Ref) bool
	// Settle waits for what the cluster needs after the spec's objects have gone. It may be nil.
	Settle func(context.Context) error
}

// Namespace returns a new one.
func (Dedicated) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
}

// NodeClass returns the provider's.
func (d Dedicated) NodeClass() client.Object { return d.Provider.NodeClass(NodeClassName, d.Needs) }

// RedactMetrics returns all of it.
func (Dedicated) RedactMetrics(scrape []byte) []byte { return scrape }

// Review finds no InfraError, as the cluster's health is watched.
func (Dedicated) Review(h *history.History) Review {
	return Review{ExternalCause: staleTaintEviction(h)}
}

// Redact leaves every message as it is.
func (Dedicated) Redact(message string) string { return message }

// Confine leaves every object as it is.
func (Dedicated) Confine(client.Object) error { return nil }

// Admit admits everything.
func (Dedicated) Admit(client.Object) error { return nil }

// AllowNodes allows any number.
func (Dedicated) AllowNodes(int) error { return nil }

// Shared is false.
func (Dedicated) Shared() bool { return false }

// MayChange allows everything.
func (Dedicated) MayChange(client.Object) error { return nil }

// Record records all that is not hidden.
func (d Dedicated) Record(ctx context.Context, options history.Options) (*history.Recorder, error) {
	options.AuditLog, options.NodeClass = d.Cluster.AuditLog(), d.Provider.NodeClassKind()
	d.Cluster.Cloud().Record(&options)
	if d.Hidden != nil {
		options.Includes = func(object history.Ref, _ map[string]string) bool { return !d.Hidden(object) }
	}
	return options.Start(ctx, d.Cluster.KubernetesRestConfig())
}

// Reset stops Karpenter, so that it can remove by force what the spec and Karpenter made.
// The restart clears Karpenter's settings, counters and event dedupe.
func (d Dedicated) Reset(ctx context.Context, api client.Client, namespace string, created []client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, ResetTimeout)
	defer cancel()
	defer context.AfterFunc(d.Cluster.Alive(), cancel)()
	if err := d.Cluster.StopKarpenter(ctx); err != nil {
		return err
	}
	if err := d.Cluster.Cloud().Reset(ctx); err != nil {
		return err
	}
	// A terminating namespace admits no new pods. It takes seconds to go, which the next spec need not wait for.
	if err := api.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}); err != nil {
		return err
	}
	swept := func(ctx context.Context) (bool, error) { return d.sweep(ctx, api, namespace, created) }
	if err := wait.For(swept, wait.WithContext(ctx), wait.WithInterval(sweepInterval), wait.WithImmediate()); err != nil {
		return fmt.Errorf("removing the spec's objects: %w", err)
	}
	for _, withEvents := range []string{metav1.NamespaceDefault, namespace} {
		if err := api.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(withEvents)); err != nil {
			return err
		}
	}
	if err := d.Cluster.StartKarpenter(ctx, nil); err != nil || d.Settle == nil {
		return err
	}
	return d.Settle(ctx)
}

// sweep destroys what is left, and reports whether there was nothing.
func (d Dedicated) sweep(ctx context.Context, api client.Client, namespace string, created []client.Object) (bool, error) {
	leftovers, err := madeByControllers(ctx, api, namespace)
	if err != nil {
		return false, err
	}
	clean := true
	for _, object := range slices.Concat(created, leftovers) {
		if d.SystemObjects != nil && d.SystemObjects(history.RefOf(object)) {
			continue
		}
		err := api.Delete(ctx, object, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
		if err == nil {
			clean = false
			err = api.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`)))
		}
		if client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	return clean, nil
}

func madeByControllers(ctx context.Context, api client.Client, namespace string) ([]client.Object, error) {
	var objects []client.Object
	for _, leftovers := range []struct {
		kind      schema.GroupVersionKind
		selection client.ListOption
	}{
		{appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), client.InNamespace(namespace)},
		{corev1.SchemeGroupVersion.WithKind("Pod"), client.InNamespace(metav1.NamespaceAll)},
		{schema.GroupVersionKind{Group: "karpenter.sh", Version: "v1", Kind: "NodeClaim"}, client.InNamespace(metav1.NamespaceAll)},
		{corev1.SchemeGroupVersion.WithKind("Node"), client.InNamespace(metav1.NamespaceAll)},
		{corev1.SchemeGroupVersion.WithKind("ConfigMap"), client.HasLabels{cloud.InstanceLabel}},
	} {
		listed, err := kube.ListMetadata(ctx, api, leftovers.kind, leftovers.selection)
		if err != nil {
			return nil, err
		}
		for i := range listed {
			objects = append(objects, &listed[i])
		}
	}
	return objects, nil
}
