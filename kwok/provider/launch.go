package provider

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	stock "sigs.k8s.io/karpenter/kwok/cloudprovider"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// Create launches the cheapest offering that the claim allows. A repeated call returns the same instance.
func (p *CloudProvider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	if instance, found, err := p.ledger.ofClaim(ctx, claim.UID); err != nil || found {
		return describe(instance), err
	}
	class, config, err := readClass(ctx, p.api, claim.Spec.NodeClassRef)
	if err != nil {
		return nil, err
	}
	if len(config.Reservations) > 0 {
		p.reserving.Lock()
		defer p.reserving.Unlock()
	}
	offered, err := p.offered(ctx, class, config)
	if err != nil {
		return nil, err
	}
	it, offering, err := cheapestFor(claim, offered)
	if err != nil {
		return nil, err
	}
	for _, shortage := range config.Shortages {
		if covers(shortage, it, offering) {
			p.shortages.add(class.UID, shortage)
			return nil, cloudprovider.NewInsufficientCapacityError(
				fmt.Errorf("no %s capacity for %s in %s", capacityTypeOf(offering), it.Name, zoneOf(offering)))
		}
	}

	delay, err := admit(class)
	if err != nil {
		return nil, err
	}
	instance, err := p.launch(ctx, claim, withOfferings(it, offering))
	if err != nil {
		return nil, err
	}
	instance.Image, instance.NoDevicePlugin = config.Image, config.NoDevicePlugin
	instance.DRADriver, instance.VolumeLimit, instance.DriversAfterSeconds = config.DRADriver, volumeLimit(it, config), config.DriversAfterSeconds
	instance.BootsAt = time.Now().Add(delay)
	if err := p.ledger.add(ctx, claim.UID, instance); err != nil {
		return nil, err
	}
	go p.boot(claim.UID, instance)
	return describe(instance), nil
}

func cheapestFor(claim *karpv1.NodeClaim, offered []*cloudprovider.InstanceType) (bestType *cloudprovider.InstanceType, best listing, _ error) {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	if !requirements.Has(corev1.LabelInstanceTypeStable) {
		return nil, best, errors.New("instance type requirement not found")
	}
	for _, it := range offered {
		if it.Requirements.Intersects(requirements) != nil {
			continue
		}
		for _, offering := range it.Offerings.Available().Compatible(requirements) {
			if !isFull(offering) && (bestType == nil || offering.Price < best.Price) {
				bestType, best = it, offering
			}
		}
	}
	if bestType == nil {
		return nil, best, cloudprovider.NewInsufficientCapacityError(errors.New("no offering that the claim allows has capacity"))
	}
	return bestType, best, nil
}

// launch has the stock provider check the NodeClass and name and label the machine, from a catalogue of one.
func (p *CloudProvider) launch(ctx context.Context, claim *karpv1.NodeClaim, it *cloudprovider.InstanceType) (cloud.Instance, error) {
	narrowed := claim.DeepCopy()
	for i := range narrowed.Spec.Requirements {
		if requirement := &narrowed.Spec.Requirements[i]; requirement.Key == corev1.LabelInstanceTypeStable {
			requirement.Operator, requirement.Values = corev1.NodeSelectorOpIn, []string{it.Name}
		}
	}
	// The stock provider reports the claim's requests as the Node's capacity. Requests for
	// resources that the type lacks stay, since those come from a NodeOverlay.
	narrowed.Spec.Resources.Requests = lo.Assign(claim.Spec.Resources.Requests, it.Capacity)

	launched, err := stock.NewCloudProvider(ctx, withoutCreate{p.api}, []*cloudprovider.InstanceType{it}).Create(ctx, narrowed)
	if err != nil {
		return cloud.Instance{}, err
	}
	return cloud.Instance{
		ProviderID:  launched.Status.ProviderID,
		NodeClaim:   claim.Name,
		NodeName:    launched.Name,
		Labels:      launched.Labels,
		Annotations: launched.Annotations,
		Capacity:    launched.Status.Capacity,
		Allocatable: launched.Status.Allocatable,
	}, nil
}

// withoutCreate drops the stock provider's Node, which it creates from a goroutine
// that a restart loses and a termination does not stop. See [CloudProvider.boot].
type withoutCreate struct{ client.Client }

func (withoutCreate) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }
