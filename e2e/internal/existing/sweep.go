package existing

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

var nodeKind = corev1.SchemeGroupVersion.WithKind("Node")

// TidyUp removes what the run still has in the cluster, as after an interruption or a worker's death.
func (p *Plan) TidyUp(ctx context.Context) error {
	if _, err := p.Open(ctx); err != nil {
		return fmt.Errorf("%w\nmachines may still be running; `plumbline down --kubeconfig %s` tries again", err, text.ShellWord(p.Kubeconfig))
	}
	return nil
}

// RemoveLeftovers removes what any run has in the cluster, and returns the objects that it deleted.
func (a Access) RemoveLeftovers(ctx context.Context) ([]history.Ref, error) {
	config, api, err := a.connect()
	if err != nil {
		return nil, err
	}
	if _, err := serverVersion(ctx, config); err != nil {
		return nil, err
	}
	return sweep(ctx, config, api, client.HasLabels{RunLabel}, maxWaitLimit)
}

// sweep deletes labelled objects and waits until they are gone. It never lifts a finalizer, which would leak a real machine.
func sweep(ctx context.Context, config *rest.Config, api client.Client, labelled client.ListOption, limit time.Duration) (deleted []history.Ref, _ error) {
	drain := func(ctx context.Context, kinds ...schema.GroupVersionKind) error {
		var left []string
		for _, kind := range kinds {
			objects, err := list(ctx, api, kind, labelled)
			if err != nil && !meta.IsNoMatchError(err) {
				return err
			}
			for _, object := range objects {
				left = append(left, history.RefOf(&object).String())
				// A Node is Karpenter's to remove, with its claim.
				if object.DeletionTimestamp != nil || kind == nodeKind {
					continue
				}
				err := api.Delete(ctx, &object, client.Preconditions{UID: &object.UID}, client.PropagationPolicy(metav1.DeletePropagationBackground))
				if client.IgnoreNotFound(err) != nil {
					return err
				}
				deleted = append(deleted, history.RefOf(&object))
			}
		}
		if len(left) > 0 {
			return errors.New("still there: " + strings.Join(left, ", "))
		}
		return nil
	}
	err := kube.Poll(ctx, "the specs' objects to go", limit, func(ctx context.Context) error {
		// Pools go first, so that nothing more is launched, and classes last, as a provider needs them to end its machines.
		if err := drain(ctx, nodePoolKind, corev1.SchemeGroupVersion.WithKind("Namespace"), nodeClaimKind, nodeKind); err != nil {
			return err
		}
		classes, err := nodeClassKinds(config)
		if err != nil {
			return err
		}
		return drain(ctx, classes...)
	})
	return deleted, err
}

func nodeClassKinds(config *rest.Config) (kinds []schema.GroupVersionKind, _ error) {
	server, err := discovery.NewDiscoveryClientForConfig(kube.Unthrottled(config))
	if err != nil {
		return nil, err
	}
	// An aggregated API that is down, as metrics-server often is, serves no node class.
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
