package kindcluster

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// apiServerAt points a pod past the Service "kubernetes", which is dead without kube-proxy.
func apiServerAt(host string) []corev1.EnvVar {
	return []corev1.EnvVar{{Name: "KUBERNETES_SERVICE_HOST", Value: host}, {Name: "KUBERNETES_SERVICE_PORT", Value: "6443"}}
}

// fairShare keeps the control plane from starving a pod on a busy machine, as it would one that requests nothing.
func fairShare() corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}}
}

// IsRealNode reports whether an object is the cluster's own Node.
func (c *Cluster) IsRealNode(ref history.Ref) bool { return ref.Kind == "Node" && ref.Name == c.node }

// IsComponent reports whether an object belongs to the control plane, kwok or Karpenter, which on other clusters are no objects at all.
func (c *Cluster) IsComponent(ref history.Ref) bool {
	for _, program := range toolchain.ControlPlanePrograms() {
		if ref.Namespace == metav1.NamespaceSystem && ref.Name == program+"-"+c.node {
			return true
		}
	}
	return ref.Namespace == karpenter || ref.Namespace == metav1.NamespaceSystem && ref.Name == kwok
}

// AwaitNoDevices waits until the kubelet has noticed that a spec's device plugin is gone.
func (c *Cluster) AwaitNoDevices(ctx context.Context) error {
	return kube.Poll(ctx, "the real node to lose its GPUs", readyTimeout, func(ctx context.Context) error {
		var node corev1.Node
		if err := c.api.Get(ctx, client.ObjectKey{Name: c.node}, &node); err != nil {
			return err
		}
		if left := node.Status.Allocatable[gpu.Resource]; !left.IsZero() {
			return fmt.Errorf("it has %s", &left)
		}
		return nil
	})
}
