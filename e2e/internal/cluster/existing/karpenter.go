package existing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
)

const (
	// karpenterTimeout outlasts a change of leader.
	karpenterTimeout = 45 * time.Second
	// probeTimeout is too short to count as a stall.
	probeTimeout = 2 * time.Second
)

// awaitKarpenter wants Karpenter to take up a pool that can launch nothing. That shows it to be up however it is deployed.
func (c *Cluster) awaitKarpenter(ctx context.Context) error {
	pool := c.plan.emptyPool()
	pool.Spec.Limits = karpv1.Limits{corev1.ResourceCPU: resource.MustParse("0")}
	if err := c.newShared().Confine(pool); err != nil {
		return err
	}
	if err := kube.CreateStrictly(ctx, c.api, pool); err != nil {
		return fmt.Errorf("creating a NodePool: %w", err)
	}
	err := kube.Poll(ctx, "a new NodePool to get a status", karpenterTimeout, func(ctx context.Context) error {
		if err := c.api.Get(ctx, client.ObjectKeyFromObject(pool), pool); err != nil || len(pool.Status.Conditions) > 0 {
			return err
		}
		return cluster.ErrKarpenterDown
	})
	return errors.Join(err, c.api.Delete(context.WithoutCancel(ctx), pool))
}

// HealthChecks cover what can be seen of someone else's cluster: its API server, and the pod in which Karpenter leads.
func (c *Cluster) HealthChecks() []health.Check {
	c.watch.Store(&leaderWatch{cluster: c})
	return append(health.APIChecks(c.http, c.config), health.Check{Component: health.Karpenter, Ask: func(ctx context.Context) error {
		if watch := c.watch.Load(); watch != nil {
			return watch.ask(ctx)
		}
		return nil
	}})
}

// leaderWatch ends the cluster's life if the pod that led at first is deleted, or its controller ends.
type leaderWatch struct {
	cluster *Cluster
	find    sync.Once
	// first is nil for a Karpenter that runs outside the cluster.
	first *corev1.Pod
	// reachable says that its health can be asked for, which a network policy or a role may forbid.
	reachable bool
}

func (w *leaderWatch) ask(ctx context.Context) error {
	c := w.cluster
	w.find.Do(func() {
		if pod, err := c.leader.Pod(ctx); err == nil {
			probing, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			_, err = c.leader.Get(probing, pod, leader.HealthPort, "/healthz")
			w.first, w.reachable = pod, err == nil
		}
	})
	if w.first == nil {
		return nil
	}
	var pod corev1.Pod
	err := c.api.Get(ctx, client.ObjectKeyFromObject(w.first), &pod)
	if c.watch.Load() != w {
		return nil
	}
	if apierrors.IsNotFound(err) || err == nil && pod.DeletionTimestamp != nil {
		c.die(errors.New("the pod in which Karpenter led was deleted"))
		return nil
	}
	for _, was := range w.first.Status.ContainerStatuses {
		if was.Name != leader.Container(w.first) || was.State.Running == nil {
			continue
		}
		for _, now := range pod.Status.ContainerStatuses {
			if ended := cmp.Or(now.State.Terminated, now.LastTerminationState.Terminated); ended != nil && ended.ContainerID == was.ContainerID {
				c.die(c.causeOfDeath(ctx, &pod, was, int(ended.ExitCode)))
			}
		}
	}
	if err == nil && w.reachable {
		// A pod's status lags behind its end. Until it tells, this keeps the verdict waiting.
		_, err = c.leader.Get(ctx, w.first, leader.HealthPort, "/healthz")
	}
	return err
}

// causeOfDeath quotes a panic and nothing else of the log, which tells of the user's objects.
func (c *Cluster) causeOfDeath(ctx context.Context, pod *corev1.Pod, was corev1.ContainerStatus, status int) error {
	log, err := c.leader.LastWords(ctx, pod, was.Name, was.State.Running.StartedAt.Time)
	crash := health.Crash(status, string(log))
	if crash == nil || err != nil {
		return health.Ended(status, string(log))
	}
	if crash.Panic == "" {
		crash.Trace = nil
	}
	return crash
}
