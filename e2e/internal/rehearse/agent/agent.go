// Package agent stands in for the programs that run on a real node: those that lift startup taints, those that provide volumes, and a Job that ends.
package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/kwok/stages"
)

// retryTime is how long a step may go on failing.
const retryTime = time.Minute

type agents struct {
	api     client.Client
	core    rest.Interface
	clock   *clock.Clock
	timing  plan.Timing
	running sync.WaitGroup
	begun   sync.Map
	// fail ends them all.
	fail context.CancelCauseFunc
	// startupTaints are by NodePool.
	startupTaints map[string][]corev1.Taint
}

// Start runs those that the plans need. The context that it returns ends if one fails, and stop says why.
func Start(ctx context.Context, config *rest.Config, api client.Client, c *clock.Clock, plans ...*plan.Plan) (_ context.Context, stop func() error, _ error) {
	core, err := corev1client.NewForConfig(kube.Unthrottled(config))
	if err != nil {
		return nil, nil, err
	}
	a := &agents{api: api, core: core.RESTClient(), clock: c, timing: plans[0].Timing, startupTaints: map[string][]corev1.Taint{}}
	parent := ctx
	ctx, a.fail = context.WithCancelCause(ctx)
	var volumes, jobs bool
	for _, p := range plans {
		volumes, jobs = volumes || slices.ContainsFunc(p.Workloads, func(w *plan.Workload) bool { return w.Volumes }), jobs || p.Has(plan.Scheduled)
		for _, pool := range p.Pools {
			a.startupTaints[pool.Name] = append(a.startupTaints[pool.Name], pool.Spec().Template.Spec.StartupTaints...)
		}
	}
	if len(lo.Flatten(lo.Values(a.startupTaints))) > 0 {
		follow(ctx, a, "nodes", &corev1.Node{}, a.liftTaints)
	}
	if volumes {
		follow(ctx, a, "persistentvolumeclaims", &corev1.PersistentVolumeClaim{}, a.provision)
	}
	if volumes || jobs {
		follow(ctx, a, "pods", &corev1.Pod{}, a.attach, a.endJob)
	}
	return ctx, func() error {
		failure := lo.Ternary(parent.Err() == nil, context.Cause(ctx), nil)
		a.fail(errors.New("the agents were stopped"))
		a.running.Wait()
		return failure
	}, nil
}

func follow[T client.Object](ctx context.Context, a *agents, resource string, example T, handlers ...func(ctx context.Context, object T, gone bool)) {
	handle := func(object T, gone bool) {
		for _, handler := range handlers {
			handler(ctx, object, gone)
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(a.core, resource, metav1.NamespaceAll, fields.Everything()), ObjectType: example,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(added any) { handle(added.(T), false) },
			UpdateFunc: func(_, changed any) { handle(changed.(T), false) },
			DeleteFunc: func(deleted any) {
				if missed, late := deleted.(cache.DeletedFinalStateUnknown); late {
					deleted = missed.Obj
				}
				handle(deleted.(T), true)
			},
		},
	})
	a.running.Go(func() { informer.RunWithContext(ctx) })
}

// once takes a step for an object after a delay on the cluster's clock, unless that has been asked for before.
func (a *agents) once(ctx context.Context, doing string, object client.Object, delay time.Duration, step func(context.Context) error) {
	if _, begun := a.begun.LoadOrStore(doing+string(object.GetUID()), true); begun {
		return
	}
	a.running.Go(func() {
		if a.clock.Sleep(ctx, delay) != nil {
			return
		}
		if err := kube.Poll(ctx, fmt.Sprintf("%s %s", doing, object.GetName()), retryTime, step); err != nil {
			a.fail(err)
		}
	})
}

// liftTaints waits for Karpenter, which puts them on a Node as it registers it.
func (a *agents) liftTaints(ctx context.Context, node *corev1.Node, gone bool) {
	lifted := a.startupTaints[node.Labels[karpv1.NodePoolLabelKey]]
	if gone || len(lifted) == 0 || node.Labels[karpv1.NodeRegisteredLabelKey] != "true" {
		return
	}
	a.once(ctx, "lifting the startup taints of", node, a.timing.Taints, func(ctx context.Context) error {
		stored := &corev1.Node{}
		if err := a.api.Get(ctx, client.ObjectKeyFromObject(node), stored); err != nil {
			return client.IgnoreNotFound(err)
		}
		stored.Spec.Taints = slices.DeleteFunc(stored.Spec.Taints, func(taint corev1.Taint) bool {
			return slices.ContainsFunc(lifted, func(startup corev1.Taint) bool { return startup.MatchTaint(&taint) })
		})
		return client.IgnoreNotFound(a.api.Update(ctx, stored))
	})
}

func (a *agents) endJob(ctx context.Context, pod *corev1.Pod, gone bool) {
	runs, err := time.ParseDuration(pod.Annotations[plan.RunTimeAnnotation])
	if gone || err != nil || pod.Status.Phase != corev1.PodRunning {
		return
	}
	a.once(ctx, "ending", pod, runs, func(ctx context.Context) error {
		exit := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"0"}}}`, stages.ExitCodeAnnotation)
		return client.IgnoreNotFound(a.api.Patch(ctx, pod.DeepCopy(), client.RawPatch(types.MergePatchType, exit)))
	})
}
