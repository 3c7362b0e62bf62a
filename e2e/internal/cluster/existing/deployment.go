package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Controller is the Deployment that the user lets specs restart, and Karpenter's container in it.
type Controller struct {
	client.ObjectKey
	Container string
}

func parseDeployment(given string) (Controller, error) {
	namespace, name, _ := strings.Cut(given, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
		return Controller{}, fmt.Errorf("--karpenter-deployment %q is not of the form NAMESPACE/NAME", given)
	}
	return Controller{ObjectKey: client.ObjectKey{Namespace: namespace, Name: name}}, nil
}

// findController checks that the Deployment is the one whose pod leads, so that no other is ever restarted.
func (c *Cluster) findController(ctx context.Context) error {
	flag := "--karpenter-deployment " + c.plan.Deployment
	var deployment appsv1.Deployment
	if err := c.api.Get(ctx, c.plan.Controller.ObjectKey, &deployment); apierrors.IsNotFound(err) {
		return usererr.BadInput(fmt.Errorf("%s: the cluster has no such Deployment", flag))
	} else if err != nil {
		return about(flag, err)
	}
	leading, err := c.leader.Pod(ctx)
	if err != nil {
		return fmt.Errorf("%s needs a Karpenter that is up and has leader election on: %w", flag, err)
	}
	pods, err := podsOf(ctx, c.api, &deployment)
	if err == nil && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.UID == leading.UID }) {
		return usererr.BadInput(fmt.Errorf("%s: Karpenter leads in the pod %s/%s, which is not that Deployment's", flag, leading.Namespace, leading.Name))
	}
	c.plan.Controller.Container = leader.Container(leading)
	return err
}

func podsOf(ctx context.Context, api client.Client, deployment *appsv1.Deployment) ([]corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err = api.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabelsSelector{Selector: selector})
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	}), err
}

// StopKarpenter keeps every pod from leading, and deletes the one that led.
func (c *Cluster) StopKarpenter(ctx context.Context) error {
	if c.plan.Deployment == "" {
		return errNotOurs
	}
	if c.stopRenewing != nil {
		return nil
	}
	c.watch.Store(nil)
	led, err := c.leader.Pod(ctx)
	if err != nil {
		return fmt.Errorf("finding Karpenter's leader: %w", err)
	}
	if c.stopRenewing, err = c.holdLease(ctx); err != nil {
		return err
	}
	if err := c.api.Delete(ctx, led, client.GracePeriodSeconds(1)); client.IgnoreNotFound(err) != nil {
		return err
	}
	return kube.Poll(ctx, "the pod in which Karpenter led to end", cluster.ResetTimeout, func(ctx context.Context) error {
		var pod corev1.Pod
		err := c.api.Get(ctx, client.ObjectKeyFromObject(led), &pod)
		if err == nil && pod.Status.Phase == corev1.PodRunning {
			return errors.New("it is still running")
		}
		return client.IgnoreNotFound(err)
	})
}

// StartKarpenter lets a pod lead once all have these settings, besides the user's own.
func (c *Cluster) StartKarpenter(ctx context.Context, settings map[string]string) error {
	if c.stopRenewing == nil {
		return errors.New("karpenter is running already")
	}
	controller := c.plan.Controller
	if err := roll(ctx, c.api, controller.ObjectKey, func(d *appsv1.Deployment) error { return applySettings(d, controller.Container, settings) }); err != nil {
		return err
	}
	c.letLeaseRunOut()
	if err := releaseLease(ctx, c.api, controller.Namespace); err != nil {
		return err
	}
	if err := c.awaitLeader(ctx); err != nil {
		return err
	}
	c.watch.Store(&leaderWatch{cluster: c})
	return nil
}

func (c *Cluster) awaitLeader(ctx context.Context) error {
	return kube.Poll(ctx, "Karpenter to lead", cluster.ResetTimeout, func(ctx context.Context) error {
		_, err := c.leader.Pod(ctx)
		if err == nil && c.plan.Lacks.Supports(capability.Metrics) {
			_, err = c.KarpenterMetrics(ctx)
		}
		return err
	})
}

func (c *Cluster) letLeaseRunOut() {
	if c.stopRenewing != nil {
		c.stopRenewing()
		c.stopRenewing = nil
	}
}

// roll edits a Deployment and, if that changes it, waits until no pod from before is left that could lead.
func roll(ctx context.Context, api client.Client, name client.ObjectKey, edit func(*appsv1.Deployment) error) error {
	var edited *appsv1.Deployment
	changed := false
	if err := retry.RetryOnConflict(kube.ConflictBackoff, func() error {
		var stored appsv1.Deployment
		if err := api.Get(ctx, name, &stored); err != nil {
			return err
		}
		edited = stored.DeepCopy()
		if err := edit(edited); err != nil {
			return err
		}
		if changed = !equality.Semantic.DeepEqual(&stored, edited); !changed {
			return nil
		}
		return api.Patch(ctx, edited, client.MergeFromWithOptions(&stored, client.MergeFromWithOptimisticLock{}))
	}); err != nil || !changed {
		return about("editing the Deployment "+name.String(), err)
	}
	return kube.Poll(ctx, "the Deployment "+name.String()+" to roll", cluster.ResetTimeout, func(ctx context.Context) error {
		var now appsv1.Deployment
		if err := api.Get(ctx, name, &now); err != nil {
			return err
		}
		pods, err := podsOf(ctx, api, &now)
		status, revisions := now.Status, lo.UniqBy(pods, func(pod corev1.Pod) string { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] })
		if err == nil && (status.ObservedGeneration < edited.Generation || status.UpdatedReplicas == 0 || status.UpdatedReplicas < status.Replicas || len(revisions) != 1) {
			return fmt.Errorf("%d of its %d pods are up to date", status.UpdatedReplicas, len(pods))
		}
		return err
	})
}

// restore undoes what any run did to a Karpenter in a namespace, or in all, and returns the Deployments that it put back.
func restore(ctx context.Context, api client.Client, namespace string) (restored []client.ObjectKey, _ error) {
	var deployments appsv1.DeploymentList
	errs := []error{api.List(ctx, &deployments, client.InNamespace(namespace), client.HasLabels{displacedKey})}
	for _, deployment := range deployments.Items {
		name := client.ObjectKeyFromObject(&deployment)
		if err := roll(ctx, api, name, undoSettings); err != nil {
			errs = append(errs, err)
		} else {
			restored = append(restored, name)
		}
	}
	return restored, errors.Join(append(errs, releaseLease(ctx, api, namespace))...)
}

// restoreKarpenter leaves the user's Karpenter running, with its own settings.
func (c *Cluster) restoreKarpenter(ctx context.Context) error {
	if c.plan.Deployment == "" {
		return nil
	}
	c.watch.Store(nil)
	c.letLeaseRunOut()
	_, err := restore(ctx, c.api, c.plan.Controller.Namespace)
	return about("putting Karpenter back", err)
}
