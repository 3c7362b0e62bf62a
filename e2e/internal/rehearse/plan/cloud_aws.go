package plan

import (
	"context"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/kwok/aws"
)

// awsTarget seeds the simulated account, in which the NodeClasses' selectors then find what they ask for.
type awsTarget struct{}

func (awsTarget) zones() []string                    { return aws.Zones() }
func (awsTarget) fitClass(m *maker, c *class)        { m.fitEC2Class(c) }
func (awsTarget) configFor([]aws.Reservation) string { return "" }

func (awsTarget) relabel(t term) term {
	switch {
	case isRegion(t.key):
		return t.mapped(t.key, func(string) string { return aws.Region })
	case domainOf(t.key) == kwokClassKind.Group:
		return term{}
	}
	return t
}

func (awsTarget) plainClass(m *maker, c *class) {
	plain := aws.NodeClass(c.ref.Name)
	c.JSON = encode(c.Subject, plain).JSON
	m.seedSubnets(c, plain.Spec.SubnetSelectorTerms, nil)
	m.seedSecurityGroups(plain.Spec.SecurityGroupSelectorTerms)
}

func (awsTarget) catalogue(ctx context.Context, cloud provider.Cloud, families []string) ([]aws.InstanceType, error) {
	client := awsprovider.ClientOf(cloud)
	if err := client.Steer(ctx, func(a *aws.Account) { a.Families = families }); err != nil {
		return nil, err
	}
	return client.InstanceTypes(ctx)
}

func (awsTarget) seed(ctx context.Context, cloud provider.Cloud, account aws.Account) error {
	return awsprovider.ClientOf(cloud).Steer(ctx, func(a *aws.Account) { *a = account })
}
