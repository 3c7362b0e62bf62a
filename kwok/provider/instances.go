package provider

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// Get finds an instance in the ledger.
func (p *CloudProvider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	instance, found, err := p.ledger.withProviderID(ctx, providerID)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, noInstance(providerID)
	}
	return describe(instance), nil
}

// List returns every instance in the ledger.
func (p *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	instances, err := p.ledger.list(ctx)
	if err != nil {
		return nil, err
	}
	// Karpenter lists instances as soon as it leads, which is when boots cut short by a restart must go on.
	p.resumed.Do(func() {
		for claim, instance := range instances {
			if !instance.Booted || hasDrivers(instance) {
				go p.boot(claim, instance)
			}
		}
	})
	claims := make([]*karpv1.NodeClaim, 0, len(instances))
	for _, instance := range instances {
		claims = append(claims, describe(instance))
	}
	return claims, nil
}

// Delete terminates the claim's instance at once, so like the stock provider it always answers "not found".
func (p *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	p.powering.Lock()
	defer p.powering.Unlock()
	instance, found, err := p.ledger.ofClaim(ctx, claim.UID)
	if err != nil {
		return err
	}
	if found {
		if err := p.removeUnregisteredNode(ctx, instance); err != nil {
			return err
		}
		if err := p.ledger.remove(ctx, claim.UID); err != nil {
			return err
		}
	}
	return noInstance(claim.Status.ProviderID)
}

// removeUnregisteredNode does a cloud controller manager's job. A Node that Karpenter has adopted is Karpenter's to delete.
func (p *CloudProvider) removeUnregisteredNode(ctx context.Context, instance cloud.Instance) error {
	node := &corev1.Node{}
	if err := p.api.Get(ctx, client.ObjectKey{Name: instance.NodeName}, node); err != nil {
		return client.IgnoreNotFound(err)
	}
	if controllerutil.ContainsFinalizer(node, karpv1.TerminationFinalizer) {
		return nil
	}
	return client.IgnoreNotFound(p.api.Delete(ctx, node))
}

// boot creates an instance's Node when that is due, as its kubelet would, unless it was terminated before.
func (p *CloudProvider) boot(claim types.UID, instance cloud.Instance) {
	time.Sleep(time.Until(instance.BootsAt))
	p.awaitLaunchNoted(instance)
	p.persist("create its node", func(ctx context.Context) error { return p.createNode(ctx, claim) })
	if hasDrivers(instance) {
		time.Sleep(time.Until(instance.BootsAt.Add(time.Duration(instance.DriversAfterSeconds) * time.Second)))
		p.persist("start its drivers", func(ctx context.Context) error { return p.startDrivers(ctx, instance) })
	}
}

func (p *CloudProvider) persist(what string, try func(context.Context) error) {
	// The only error is the end of the process.
	_ = wait.PollUntilContextCancel(p.lifetime, time.Second, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil {
			log.FromContext(ctx).Error(err, "simulated instance failed to "+what)
		}
		return err == nil, nil
	})
}

// awaitLaunchNoted keeps a Node from appearing before Karpenter's cache has its claim's provider ID, as no real machine is that quick.
// Karpenter 1.0 would not connect the two until the Node next changed.
func (p *CloudProvider) awaitLaunchNoted(instance cloud.Instance) {
	const interval, limit = 20 * time.Millisecond, 10 * time.Second
	// A machine boots even if its launch is never noted.
	_ = wait.PollUntilContextTimeout(p.lifetime, interval, limit, true, func(ctx context.Context) (bool, error) {
		claim := &karpv1.NodeClaim{}
		err := p.cached.Get(ctx, client.ObjectKey{Name: instance.NodeClaim}, claim)
		return claim.Status.ProviderID != "", err
	})
}

func (p *CloudProvider) createNode(ctx context.Context, claim types.UID) error {
	p.powering.Lock()
	defer p.powering.Unlock()
	instance, found, err := p.ledger.ofClaim(ctx, claim)
	if err != nil || !found || instance.Booted {
		return err
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName, Labels: instance.Labels, Annotations: instance.Annotations},
		Spec:       corev1.NodeSpec{ProviderID: instance.ProviderID, Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}},
		Status:     corev1.NodeStatus{Capacity: instance.Capacity, Allocatable: instance.Allocatable, Phase: corev1.NodePending},
	}
	if instance.NoDevicePlugin {
		devices := []corev1.ResourceName{gpu.Resource}
		node.Status.Capacity, node.Status.Allocatable = lo.OmitByKeys(instance.Capacity, devices), lo.OmitByKeys(instance.Allocatable, devices)
	}
	if err := p.api.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	instance.Booted = true
	return p.ledger.update(ctx, claim, instance)
}

// describe puts an instance in the form in which providers report one to Karpenter.
func describe(instance cloud.Instance) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName, Labels: instance.Labels, Annotations: instance.Annotations},
		Status: karpv1.NodeClaimStatus{
			NodeName:    instance.NodeName,
			ProviderID:  instance.ProviderID,
			ImageID:     instance.Image,
			Capacity:    instance.Capacity,
			Allocatable: instance.Allocatable,
		},
	}
}

func noInstance(providerID string) error {
	return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("no instance %s", providerID))
}
