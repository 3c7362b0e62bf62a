package kindcluster

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// IsRealNode reports whether an object is the cluster's own Node.
func (c *Cluster) IsRealNode(ref history.Ref) bool { return ref.Kind == "Node" && ref.Name == c.node }

// IsComponent reports whether an object belongs to the control plane, kwok, the simulated AWS or Karpenter, which on other clusters are no objects at all.
func (c *Cluster) IsComponent(ref history.Ref) bool {
	// An Event is named after its object, with a dot and a number.
	pod, _, _ := strings.Cut(ref.Name, ".")
	return ref.Namespace == karpenter || ref.Namespace == metav1.NamespaceSystem && (pod == kwok || c.onAWS && pod == simulatedAWS || strings.HasSuffix(pod, "-"+c.node))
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
