package plan

import (
	"context"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	kwokprovider "github.com/plumbline/plumbline/e2e/internal/provider/kwok"
	"github.com/plumbline/plumbline/kwok/aws"
)

// target is a provider that the user's objects can be fitted to.
type target interface {
	zones() []string
	// relabel rewrites a node label, which is the AWS provider's by now, into one that this cloud has.
	relabel(t term) term
	// fitClass readies the user's own NodeClass, and plainClass makes one where there is none.
	fitClass(m *maker, c *class)
	plainClass(m *maker, c *class)
	// configFor returns what a NodeClass must tell the cloud of its reservations, if anything.
	configFor(reservations []aws.Reservation) string
	// catalogue returns the instance types, once the cloud has those of the families.
	catalogue(ctx context.Context, cloud provider.Cloud, families []string) ([]aws.InstanceType, error)
	seed(ctx context.Context, cloud provider.Cloud, account aws.Account) error
}

var targets = map[provider.Provider]target{kwokprovider.Provider: kwokTarget{}, awsprovider.Provider: awsTarget{}}

func (p *Plan) target() target { return targets[p.Provider] }

// Seed fits the plan to a cluster's cloud, and that cloud to the plan. It takes two steps, since reservations can be chosen only among the cloud's types.
func (p *Plan) Seed(ctx context.Context, cloud provider.Cloud) ([]aws.InstanceType, Stock, error) {
	catalogue, err := p.target().catalogue(ctx, cloud, p.Families)
	if err != nil {
		return nil, Stock{}, err
	}
	stock, err := p.Stock(catalogue)
	if err != nil {
		return nil, Stock{}, err
	}
	return catalogue, stock, p.target().seed(ctx, cloud, stock.Account)
}
