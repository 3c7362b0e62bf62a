package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// kwokTarget reads all that it is told from the NodeClasses.
type kwokTarget struct{}

func (kwokTarget) zones() []string                                         { return aws.WorldZones() }
func (kwokTarget) devices() []corev1.ResourceName                          { return nil }
func (kwokTarget) seed(context.Context, provider.Cloud, aws.Account) error { return nil }

func (kwokTarget) relabel(t term) term {
	if isRegion(t.key) {
		return term{}
	}
	return toKWOK(t)
}

func (kwokTarget) fitClass(m *maker, c *class) {
	annotated := read[metav1.PartialObjectMetadata](m, *c.given)
	config, err := cloud.ConfigOf(&annotated)
	m.fail(c.Subject, err)
	c.JSON, c.steered = m.open(*c.given).JSON, config
}

func (kwokTarget) revise(_ *maker, c *class, revision string) {
	c.steered.Image = "revision-" + revision
}

func (kwokTarget) plainClass(_ *maker, c *class) {
	// Our type would send a spec, which older releases lack.
	c.JSON = fmt.Appendf(nil, `{"apiVersion":"%s/v1alpha1","kind":%q,"metadata":{"name":%s}}`, c.ref.Group, c.ref.Kind, lo.Must(json.Marshal(c.ref.Name)))
}

func (kwokTarget) steer(m *maker, c *class, reservations []aws.Reservation) Object {
	d, config := &document{c.Object, m}, c.steered
	config.Reservations = slices.Concat(config.Reservations, lo.Map(reservations, func(r aws.Reservation, _ int) cloud.Reservation {
		return cloud.Reservation{ID: r.ID, InstanceType: r.InstanceType, Zone: r.Zone, Count: r.Count}
	}))
	meta := metav1.ObjectMeta{Name: c.ref.Name, Annotations: map[string]string{cloud.RegistrationDelayAnnotation: m.Timing.Boot.String()}}
	m.fail(c.Subject, config.Annotate(&meta))
	set(d, "metadata", meta)
	return d.Object
}

// catalogue returns the kwok provider's Linux types and the decorator's, in the words of the simulated AWS.
func (kwokTarget) catalogue(ctx context.Context, _ provider.Cloud, _ aws.Catalogue) (catalogue []aws.InstanceType, _ error) {
	stock, err := kwok.ConstructInstanceTypes(options.ToContext(ctx, &options.Options{}))
	if err != nil {
		return nil, err
	}
	for _, t := range stock {
		if !t.Requirements.Get(corev1.LabelOSStable).Has(string(corev1.Linux)) {
			continue
		}
		prices := lo.SliceToMap(t.Offerings, func(o *cloudprovider.Offering) (string, float64) { return o.CapacityType(), o.Price })
		architecture, _ := lo.FindKey(awsv1.AWSToKubeArchitectures, t.Requirements.Get(corev1.LabelArchStable).Any())
		catalogue = append(catalogue, aws.InstanceType{
			Name: t.Name, Architecture: architecture, CPUs: int(t.Capacity.Cpu().Value()), MemoryMiB: int(t.Capacity.Memory().Value() >> 20),
			Zones: aws.WorldZones(), OnDemandPrice: prices[karpv1.CapacityTypeOnDemand], SpotPrice: prices[karpv1.CapacityTypeSpot],
		})
	}
	for _, t := range gpu.Types() {
		catalogue = append(catalogue, aws.InstanceType{
			Name: t.Name, Architecture: "x86_64", CPUs: int(t.CPUs), MemoryMiB: int(t.MemoryGiB << 10), Devices: int(t.GPUs),
			Zones: aws.WorldZones(), OnDemandPrice: t.Price, SpotPrice: t.Price * aws.SpotShare,
		})
	}
	return catalogue, nil
}
