package attempt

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
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// resetTimeout allows for a restart of Karpenter in a pod, on a busy machine.
const resetTimeout = 3 * time.Minute

// Owner is the terms on a cluster that plumbline made, where a spec may do anything.
type Owner struct {
	AuditLog string
	// AWS is nil unless that is the provider.
	AWS *aws.Client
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
func (Owner) Namespace() *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "spec-"}}
}

// RedactMetrics returns all of it.
func (Owner) RedactMetrics(scrape []byte) []byte { return scrape }

// Review finds no InfraError, as the cluster's health is watched.
func (Owner) Review(h *history.History) Review { return Review{ExternalCause: staleTaintEviction(h)} }

// Redact leaves every message as it is.
func (Owner) Redact(message string) string { return message }

// Confine leaves every object as it is.
func (Owner) Confine(client.Object) error { return nil }

// Admit admits everything.
func (Owner) Admit(client.Object) error { return nil }

// Shared is false.
func (Owner) Shared() bool { return false }

// MayChange allows everything.
func (Owner) MayChange(client.Object) error { return nil }

// Record records all that is not hidden.
func (o Owner) Record(ctx context.Context, a *Attempt) (*history.Recorder, error) {
	options := history.Options{AuditLog: o.AuditLog, Upgraded: capability.Upgrades(a.Needs), Packed: a.AtScale}
	if o.AWS != nil {
		options.AWS, options.NodeClass = o.AWS, aws.NodeClassKind()
	}
	if o.Hidden != nil {
		options.Includes = func(object history.Ref, _ map[string]string) bool { return !o.Hidden(object) }
	}
	return options.Start(ctx, a.Cluster.KubernetesRestConfig())
}

// Reset stops Karpenter, so that it can remove by force what the spec and Karpenter made.
// The restart clears Karpenter's settings, counters and event dedupe.
func (o Owner) Reset(ctx context.Context, a *Attempt) error {
	ctx, cancel := context.WithTimeout(ctx, resetTimeout)
	defer cancel()
	defer context.AfterFunc(a.Cluster.Alive(), cancel)()
	if err := a.StopKarpenter(ctx); err != nil {
		return err
	}
	if o.AWS != nil {
		if err := o.AWS.Reset(ctx); err != nil {
			return err
		}
	}
	// A terminating namespace admits no new pods. It takes seconds to go, which the next spec need not wait for.
	if err := a.API.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: a.Namespace}}); err != nil {
		return err
	}
	if err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) { return o.sweep(ctx, a) }); err != nil {
		return fmt.Errorf("removing the spec's objects: %w", err)
	}
	for _, namespace := range []string{metav1.NamespaceDefault, a.Namespace} {
		if err := a.API.DeleteAllOf(ctx, &corev1.Event{}, client.InNamespace(namespace)); err != nil {
			return err
		}
	}
	if err := a.StartKarpenter(ctx, nil); err != nil || o.Settle == nil {
		return err
	}
	return o.Settle(ctx)
}

// sweep destroys what is left, and reports whether there was nothing.
func (o Owner) sweep(ctx context.Context, a *Attempt) (bool, error) {
	leftovers, err := a.madeByControllers(ctx)
	if err != nil {
		return false, err
	}
	clean := true
	for _, object := range slices.Concat(a.created, leftovers) {
		if o.SystemObjects != nil && o.SystemObjects(history.RefOf(object)) {
			continue
		}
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
		listed, err := kube.ListMetadata(ctx, a.API, leftovers.kind, leftovers.selection)
		if err != nil {
			return nil, err
		}
		for i := range listed {
			objects = append(objects, &listed[i])
		}
	}
	return objects, nil
}
