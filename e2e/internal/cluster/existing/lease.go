package existing

import (
	"context"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
)

// Plumbline stops Karpenter by holding its leader's lease, and never by scaling it to zero. If plumbline is killed, the lease runs out and Karpenter goes on.
const (
	holderPrefix  = "plumbline_"
	leaseDuration = time.Minute
)

// holdLease takes the lease, and renews it until the function that it returns is called. A renewal that fails ends the cluster's life.
func (c *Cluster) holdLease(ctx context.Context) (stopRenewing func(), _ error) {
	take := func(ctx context.Context) error {
		return retry.RetryOnConflict(kube.ConflictBackoff, func() error {
			var lease coordinationv1.Lease
			if err := c.api.Get(ctx, client.ObjectKey{Namespace: c.plan.Controller.Namespace, Name: leader.LeaseName}, &lease); err != nil {
				return err
			}
			lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new(holderPrefix+c.plan.Run), new(int32(leaseDuration.Seconds()))
			lease.Spec.RenewTime = new(metav1.NowMicro())
			return c.api.Update(ctx, &lease)
		})
	}
	if err := take(ctx); err != nil {
		return nil, about("taking Karpenter's lease", err)
	}
	renewing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		err := wait.PollUntilContextCancel(renewing, leaseDuration/6, false, func(ctx context.Context) (bool, error) { return false, take(ctx) })
		if renewing.Err() == nil {
			c.die(about("renewing Karpenter's lease", err))
		}
	}()
	return func() { cancel(); <-ended }, nil
}

// releaseLease lets a pod of Karpenter's lead at once, if plumbline has its lease in this namespace.
func releaseLease(ctx context.Context, api client.Client, namespace string) error {
	return retry.RetryOnConflict(kube.ConflictBackoff, func() error {
		var leases coordinationv1.LeaseList
		if err := api.List(ctx, &leases, client.InNamespace(namespace), client.MatchingFields{"metadata.name": leader.LeaseName}); err != nil {
			return err
		}
		for _, lease := range leases.Items {
			if strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), holderPrefix) {
				lease.Spec.HolderIdentity = new("")
				return api.Update(ctx, &lease)
			}
		}
		return nil
	})
}
