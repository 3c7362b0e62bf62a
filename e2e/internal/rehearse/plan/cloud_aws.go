package plan

import (
	"context"
	"fmt"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/kwok/aws"
)

// awsTarget seeds the simulated account, in which the NodeClasses' selectors then find what they ask for.
type awsTarget struct{}

func (awsTarget) zones() []string                                      { return aws.Zones() }
func (awsTarget) fitClass(m *maker, c *class)                          { m.fitEC2Class(c) }
func (awsTarget) steer(_ *maker, c *class, _ []aws.Reservation) Object { return c.Object }

func (awsTarget) devices() []corev1.ResourceName {
	return []corev1.ResourceName{awsv1.ResourceAMDGPU, awsv1.ResourceAWSNeuron, awsv1.ResourceAWSNeuronCore, awsv1.ResourceHabanaGaudi, awsv1.ResourceEFA, awsv1.ResourceAWSPodENI}
}

func (awsTarget) revise(m *maker, c *class, revision string) {
	d := &document{c.Object, m}
	d.patch("spec.tags", fmt.Sprintf("{%q:%q}", revisionKey, revision))
	c.JSON = d.JSON
}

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
	m.addSpareSubnet(c, plain.Spec.SubnetSelectorTerms)
}

func (awsTarget) catalogue(ctx context.Context, cloud provider.Cloud, own aws.Catalogue) ([]aws.InstanceType, error) {
	client := awsprovider.ClientOf(cloud)
	if err := client.Steer(ctx, func(a *aws.Account) { a.Catalogue = &own }); err != nil {
		return nil, err
	}
	return client.InstanceTypes(ctx)
}

func (awsTarget) seed(ctx context.Context, cloud provider.Cloud, account aws.Account) error {
	return awsprovider.ClientOf(cloud).Steer(ctx, func(a *aws.Account) { *a = account })
}
