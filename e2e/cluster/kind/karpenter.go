package kind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
)

// StartKarpenter scales the Deployment up and waits until its pod leads. Settings replace the chart's environment variables.
func (c *Cluster) StartKarpenter(ctx context.Context, settings map[string]string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	if c.containers.tracks(karpenter) {
		return errors.New("karpenter is running already")
	}
	if err := c.configure(ctx, settings, func(deployment *appsv1.Deployment) { deployment.Spec.Replicas = new(int32(1)) }); err != nil {
		return err
	}
	return c.awaitKarpenter(ctx)
}

// configure grants what settings need, and writes them to the Deployment together with another edit.
func (c *Cluster) configure(ctx context.Context, settings map[string]string, edit func(*appsv1.Deployment)) error {
	if err := c.grantOptIn(ctx, settings); err != nil {
		return err
	}
	return c.editDeployment(ctx, func(deployment *appsv1.Deployment) {
		deployment.Spec.Template.Spec.Containers[0].Env = c.withSettings(c.charted.Spec.Template.Spec.Containers[0].Env, settings)
		edit(deployment)
	})
}

func (c *Cluster) withSettings(charted []corev1.EnvVar, settings map[string]string) []corev1.EnvVar {
	env := slices.Clone(charted)
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !cluster.Reserves(c.provider, name) {
			env = slices.DeleteFunc(env, func(variable corev1.EnvVar) bool { return variable.Name == name })
			// The kubelet would expand $(NAME).
			env = append(env, corev1.EnvVar{Name: name, Value: strings.ReplaceAll(settings[name], "$", "$$")})
		}
	}
	return env
}

// awaitKarpenter asks the pod itself, as the chart's readiness probe would take up to 15 s to tell.
func (c *Cluster) awaitKarpenter(ctx context.Context) error {
	ctx, release := c.whileAlive(ctx)
	defer release()
	return kube.Poll(ctx, "Karpenter to lead", readyTimeout, func(ctx context.Context) error {
		pods, err := c.karpenterPods(ctx)
		if err != nil {
			return err
		}
		if len(pods) != 1 {
			return fmt.Errorf("its Deployment has %d pods", len(pods))
		}
		pod := &pods[0]
		if err := c.trackPod(ctx, karpenter, pod); err != nil {
			return err
		}
		c.karpenterPod.Store(pod)
		if _, err := c.leader.Get(ctx, pod, leader.HealthPort, "/readyz"); err != nil {
			return fmt.Errorf("its pod is not ready: %w", err)
		}
		// The lease of a stopped Karpenter was deleted, so a holder is this pod. Karpenter 1.0 is ready before it serves metrics.
		_, err = c.leader.Metrics(ctx)
		return err
	})
}

// StopKarpenter kills the controller, if it is running. As on local, it gets no chance to finish what it is doing.
func (c *Cluster) StopKarpenter(ctx context.Context) error {
	if c.dir == nil {
		return c.notRunning()
	}
	if !c.containers.tracks(karpenter) {
		return nil
	}
	// Frozen, it neither hears the kubelet's SIGTERM nor is restarted before its pod is deleted.
	if err := c.containers.freeze(ctx, karpenter); err != nil {
		return err
	}
	if err := c.editDeployment(ctx, func(deployment *appsv1.Deployment) { deployment.Spec.Replicas = new(int32(0)) }); err != nil {
		return err
	}
	if err := kube.Poll(ctx, "Karpenter's pod to be deleted", readyTimeout, func(ctx context.Context) error {
		pods, err := c.karpenterPods(ctx)
		if err == nil && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil }) {
			return errors.New("it has no deletionTimestamp")
		}
		return err
	}); err != nil {
		return err
	}
	if err := c.containers.kill(ctx, karpenter); err != nil {
		return err
	}
	// Its successor would otherwise wait for the kubelet to clear the pod away, and 15 s for the lease to run out.
	return errors.Join(
		c.api.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(karpenter), client.GracePeriodSeconds(0)),
		client.IgnoreNotFound(c.api.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: karpenter, Name: leader.LeaseName}})))
}

// KarpenterMetrics scrapes the controller's metrics, in Prometheus's text format.
func (c *Cluster) KarpenterMetrics(ctx context.Context) ([]byte, error) {
	if c.dir == nil {
		return nil, c.notRunning()
	}
	return c.leader.Metrics(ctx)
}

func (c *Cluster) karpenterPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := c.api.List(ctx, &pods, client.InNamespace(karpenter))
	return pods.Items, err
}

func (c *Cluster) editDeployment(ctx context.Context, edit func(*appsv1.Deployment)) error {
	var stored appsv1.Deployment
	if err := c.api.Get(ctx, client.ObjectKeyFromObject(c.charted), &stored); err != nil {
		return err
	}
	edited := stored.DeepCopy()
	edit(edited)
	return c.api.Patch(ctx, edited, client.MergeFrom(&stored))
}
