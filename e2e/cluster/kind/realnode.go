package kind

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// Isolation hides from a spec what a local cluster does not have, so that it sees the same on both.
func (c *Cluster) Isolation(needs []capability.Capability) cluster.Dedicated {
	isSystemObject := func(object history.Ref) bool { return c.isComponent(object) || c.isRealNode(object) }
	hidden := lo.Ternary(slices.Contains(needs, capability.RealKubelet), c.isComponent, isSystemObject)
	return cluster.Dedicated{Provider: c.provider, Needs: needs, SystemObjects: isSystemObject, Hidden: hidden, Settle: c.awaitNoDevices}
}

// isRealNode reports whether an object is the cluster's own Node, or the CSINode that its kubelet makes.
func (c *Cluster) isRealNode(ref history.Ref) bool {
	return (ref.Kind == "Node" || ref.Kind == "CSINode") && ref.Name == c.node
}

// isComponent reports whether an object belongs to the control plane, kwok, the simulator or Karpenter, which on other clusters are not objects at all.
func (c *Cluster) isComponent(ref history.Ref) bool {
	// An Event is named after its object, with a dot and a number.
	pod, _, _ := strings.Cut(ref.Name, ".")
	simulator := c.provider.Source().Simulator
	return ref.Namespace == karpenter || ref.Namespace == metav1.NamespaceSystem && (pod == kwok || simulator != nil && pod == simulator.Program || strings.HasSuffix(pod, "-"+c.node))
}

// awaitNoDevices waits until the kubelet has noticed that a spec's device plugin is gone.
func (c *Cluster) awaitNoDevices(ctx context.Context) error {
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
