// Package provider decorates Karpenter's kwok provider with what a cloud adds: true node capacity, GPU types,
// reservations, capacity errors, image drift, and instances that exist apart from their Nodes.
//
// It is compiled into each Karpenter release in place of the stock package,
// so it exports the two functions that the release's kwok/main.go calls.
// Where releases' types differ, a file has a build tag, which the toolchain sets from the release's source.
package provider

import (
	"context"
	"fmt"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientconfig "sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	stock "sigs.k8s.io/karpenter/kwok/cloudprovider"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// CloudProvider is the stock provider with a simulated cloud behind it.
type CloudProvider struct {
	*stock.CloudProvider

	// api bypasses Karpenter's cache: a cloud's state never lags behind what it was told.
	api       client.Client
	cached    client.Reader
	catalogue []*cloudprovider.InstanceType
	ledger    ledger
	shortages *discoveredShortages
	// reserving makes counting a reservation and taking a place in it one step.
	reserving sync.Mutex
	// powering keeps an instance from booting while it is being terminated.
	powering sync.Mutex
	resumed  sync.Once
	lifetime context.Context
}

// NewCloudProvider returns the decorated provider.
func NewCloudProvider(ctx context.Context, cached client.Client, catalogue []*cloudprovider.InstanceType) *CloudProvider {
	config := clientconfig.GetConfigOrDie()
	config.UserAgent = cloud.UserAgent
	config.QPS = -1
	api := lo.Must(client.New(config, client.Options{Scheme: cached.Scheme(), Mapper: cached.RESTMapper()}))
	return &CloudProvider{
		CloudProvider: stock.NewCloudProvider(ctx, cached, catalogue),
		api:           api,
		cached:        cached,
		catalogue:     catalogue,
		ledger:        ledger{api},
		shortages:     &discoveredShortages{},
		lifetime:      ctx,
	}
}

// GetInstanceTypes returns the catalogue with the reservations and known shortages of the pool's NodeClass. Like other providers, it reads that from Karpenter's cache.
func (p *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	var ref *karpv1.NodeClassReference
	if pool != nil {
		ref = pool.Spec.Template.Spec.NodeClassRef
	}
	class, config, err := readClass(ctx, p.cached, ref)
	if err != nil {
		return nil, err
	}
	return p.offered(ctx, class, config)
}

// IsDrifted reports an instance whose image is no longer the one that its class launches.
func (p *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	// The cache may not yet have the image that a launch has seen.
	for _, reader := range []client.Reader{p.cached, p.api} {
		class, config, err := readClass(ctx, reader, claim.Spec.NodeClassRef)
		if err != nil || class.UID == "" || claim.Status.ImageID == config.Image {
			return "", err
		}
	}
	return cloud.ImageDrifted, nil
}

// readClass returns an empty class if there is none: what that means is left to the stock provider.
func readClass(ctx context.Context, reader client.Reader, ref *karpv1.NodeClassReference) (*v1alpha1.KWOKNodeClass, cloud.Config, error) {
	class := &v1alpha1.KWOKNodeClass{}
	if ref != nil {
		if err := reader.Get(ctx, client.ObjectKey{Name: ref.Name}, class); client.IgnoreNotFound(err) != nil {
			return nil, cloud.Config{}, fmt.Errorf("reading NodeClass %s: %w", ref.Name, err)
		}
	}
	config, err := cloud.ConfigOf(class)
	return class, config, err
}

func (p *CloudProvider) offered(ctx context.Context, class *v1alpha1.KWOKNodeClass, config cloud.Config) ([]*cloudprovider.InstanceType, error) {
	supply := market{shortages: p.shortages.among(class.UID, config.Shortages)}
	if len(config.Reservations) > 0 && usesReservations(ctx) {
		taken, err := p.ledger.countByReservation(ctx)
		if err != nil {
			return nil, err
		}
		supply.reservations, supply.taken = config.Reservations, taken
	}
	offered, err := supply.offer(p.catalogue)
	return withDrivers(offered, config), err
}
