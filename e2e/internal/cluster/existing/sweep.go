package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

const ownFinalizers = "plumbline.test/"

var (
	namespaceKind = corev1.SchemeGroupVersion.WithKind("Namespace")
	nodeKind      = corev1.SchemeGroupVersion.WithKind("Node")
)

// CleanUp removes what the run still has in the cluster, as after an interruption or a worker's death.
func (p *Plan) CleanUp(ctx context.Context) error {
	c, err := p.connect()
	if err == nil {
		err = c.Destroy(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w\nmachines may still be running; `%s` tries again", err, p.CleanUpCommand())
	}
	return nil
}

// CleanUpCommand removes what runs have left in this cluster, whatever the kubeconfig's current context is by then.
func (p *Plan) CleanUpCommand() string {
	return "plumbline down --kubeconfig " + shellescape.Quote(p.Kubeconfig) + " --context " + shellescape.Quote(p.Access.context())
}

// RemoveLeftovers removes what any run has in the cluster. It returns the Deployments that it put back, and the objects that it deleted.
func (a Access) RemoveLeftovers(ctx context.Context) (restored []client.ObjectKey, deleted []history.Ref, _ error) {
	config, api, err := a.connect()
	if err != nil {
		return nil, nil, err
	}
	if _, err := serverVersion(ctx, config); err != nil {
		return nil, nil, err
	}
	restored, err = restore(ctx, api, metav1.NamespaceAll)
	s := &sweeper{config: config, api: api, labelled: client.HasLabels{RunLabel}}
	err = errors.Join(err, s.sweep(ctx, maxWaitLimit))
	return restored, s.deleted, err
}

// sweeper deletes labelled objects. It removes only the specs' own finalizers, as removing Karpenter's would leak a real machine.
type sweeper struct {
	config   *rest.Config
	api      client.Client
	labelled client.ListOption
	deleted  []history.Ref
}

func (s *sweeper) sweep(ctx context.Context, limit time.Duration) error {
	return kube.Poll(ctx, "the specs' objects to go", limit, func(ctx context.Context) error {
		// Pools go first, so that nothing more is launched.
		if err := s.drain(ctx, nodePoolKind, namespaceKind, nodeClaimKind); err != nil {
			return err
		}
		// A Node goes with its claim, so one that is left has leaked.
		if err := s.drain(ctx, nodeKind); err != nil {
			return err
		}
		// Classes go last, as a provider needs them to end its machines.
		classes, err := nodeClassKinds(s.config)
		if err != nil {
			return err
		}
		return s.drain(ctx, append(classes, ownerKind)...)
	})
}

// drain deletes the objects of these kinds, and returns nil only if there were none.
func (s *sweeper) drain(ctx context.Context, kinds ...schema.GroupVersionKind) error {
	var left []string
	for _, kind := range kinds {
		objects, err := kube.ListMetadata(ctx, s.api, kind, s.labelled)
		if err != nil && !meta.IsNoMatchError(err) {
			return err
		}
		for _, object := range objects {
			if object.DeletionTimestamp == nil {
				err := s.api.Delete(ctx, &object, client.Preconditions{UID: &object.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
				if client.IgnoreNotFound(err) != nil {
					return err
				}
				s.deleted = append(s.deleted, history.RefOf(&object))
			} else if err := s.release(ctx, kind, &object); err != nil {
				return err
			} else if kind == namespaceKind && s.emptiedButStuck(ctx, object.Name) {
				continue
			}
			left = append(left, history.RefOf(&object).String())
		}
	}
	if len(left) > 0 {
		return errors.New("still there: " + strings.Join(left, ", "))
	}
	return nil
}

// release removes the finalizers that a killed spec has left on an object, or on a namespace's pods and claims.
func (s *sweeper) release(ctx context.Context, kind schema.GroupVersionKind, object *metav1.PartialObjectMetadata) error {
	held := []metav1.PartialObjectMetadata{*object}
	if kind == namespaceKind {
		for _, content := range []string{"Pod", "PersistentVolumeClaim"} {
			objects, err := kube.ListMetadata(ctx, s.api, corev1.SchemeGroupVersion.WithKind(content), client.InNamespace(object.Name))
			if err != nil {
				return err
			}
			held = append(held, objects...)
		}
	}
	for _, stored := range held {
		freed := stored.DeepCopy()
		freed.Finalizers = slices.DeleteFunc(freed.Finalizers, func(name string) bool { return strings.HasPrefix(name, ownFinalizers) })
		if len(freed.Finalizers) == len(stored.Finalizers) {
			continue
		}
		if err := s.api.Patch(ctx, freed, client.MergeFromWithOptions(&stored, client.MergeFromWithOptimisticLock{})); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// emptiedButStuck reports whether only an aggregated API that is down keeps a namespace. It goes once that is back.
func (s *sweeper) emptiedButStuck(ctx context.Context, name string) bool {
	var namespace corev1.Namespace
	has := func(kind corev1.NamespaceConditionType, status corev1.ConditionStatus) bool {
		return slices.ContainsFunc(namespace.Status.Conditions, func(c corev1.NamespaceCondition) bool { return c.Type == kind && c.Status == status })
	}
	return s.api.Get(ctx, client.ObjectKey{Name: name}, &namespace) == nil &&
		has(corev1.NamespaceDeletionDiscoveryFailure, corev1.ConditionTrue) && has(corev1.NamespaceContentRemaining, corev1.ConditionFalse)
}

func nodeClassKinds(config *rest.Config) (kinds []schema.GroupVersionKind, _ error) {
	server, err := discovery.NewDiscoveryClientForConfig(kube.Unthrottled(config))
	if err != nil {
		return nil, err
	}
	// An aggregated API that is down, as metrics-server often is, serves no NodeClass.
	groups, err := server.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if strings.HasSuffix(resource.Kind, nodeClassSuffix) && !resource.Namespaced && !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind))
			}
		}
	}
	return kinds, nil
}
