package plan

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	kwokprovider "github.com/plumbline/plumbline/e2e/internal/provider/kwok"
	"github.com/plumbline/plumbline/kwok/aws"
)

// target is a provider that the user's objects can be fitted to.
type target interface {
	zones() []string
	// devices are the resources that its nodes may have, besides the usual ones and NVIDIA's GPUs.
	devices() []corev1.ResourceName
	// relabel rewrites a node label, which is the AWS provider's by now, into one that this cloud has.
	relabel(t term) term
	// fitClass readies the user's own NodeClass, and plainClass makes one where there is none.
	fitClass(m *maker, c *class)
	plainClass(m *maker, c *class)
	// revise has a class's nodes drift whenever the revision changes.
	revise(m *maker, c *class, revision string)
	// steer returns the class to apply, which may have to carry the state of the cloud.
	steer(m *maker, c *class, reservations []aws.Reservation) Object
	// catalogue returns all the instance types that the cloud could offer.
	catalogue(ctx context.Context, cloud provider.Cloud, own aws.Catalogue) ([]aws.InstanceType, error)
	seed(ctx context.Context, cloud provider.Cloud, account aws.Account) error
}

var targets = map[provider.Provider]target{kwokprovider.Provider: kwokTarget{}, awsprovider.Provider: awsTarget{}}

func (p *Plan) target() target { return targets[p.Provider] }

// Seed fits the plan to a cluster's cloud, and that cloud to the plan. It takes two steps, since reservations can be chosen only among the cloud's types.
func (p *Plan) Seed(ctx context.Context, cloud provider.Cloud) (Stock, error) {
	catalogue, err := p.target().catalogue(ctx, cloud, p.catalogue())
	if err != nil {
		return Stock{}, err
	}
	stock, err := p.Stock(catalogue)
	if err != nil {
		return Stock{}, err
	}
	return stock, p.target().seed(ctx, cloud, stock.Account)
}

// Reseed adds to a cloud what the plan needs beyond the one that it follows.
func (p *Plan) Reseed(ctx context.Context, cloud provider.Cloud, before Stock) (Stock, error) {
	stock, err := p.restock(before)
	if err != nil {
		return Stock{}, err
	}
	return stock, p.target().seed(ctx, cloud, stock.Account)
}
