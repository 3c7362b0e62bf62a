package trial

import (
	"context"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	kwok "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/kwok/options"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// stockCloud takes two steps on AWS, since reservations can be chosen only among the types that the families have added.
func (t *trial) stockCloud(ctx context.Context) (err error) {
	account := t.cluster.AWS()
	if account == nil {
		t.catalogue, err = kwokCatalogue(ctx)
	} else if err = account.Steer(ctx, func(a *aws.Account) { a.Families = t.Plan.Families }); err == nil {
		t.catalogue, err = account.InstanceTypes(ctx)
	}
	if err != nil {
		return err
	}
	if t.stock, err = t.Plan.Stock(t.catalogue); err != nil || account == nil {
		return err
	}
	return account.Steer(ctx, func(a *aws.Account) { *a = t.stock.Account })
}

// kwokCatalogue returns the kwok provider's Linux types and the decorator's, in the words of the simulated AWS.
func kwokCatalogue(ctx context.Context) (catalogue []aws.InstanceType, _ error) {
	stock, err := kwok.ConstructInstanceTypes(options.ToContext(ctx, &options.Options{}))
	if err != nil {
		return nil, err
	}
	spotShare := 1.0
	for _, t := range stock {
		if !t.Requirements.Get(corev1.LabelOSStable).Has(string(corev1.Linux)) {
			continue
		}
		prices := lo.SliceToMap(t.Offerings, func(o *cloudprovider.Offering) (string, float64) { return o.CapacityType(), o.Price })
		architecture, _ := lo.FindKey(awsv1.AWSToKubeArchitectures, t.Requirements.Get(corev1.LabelArchStable).Any())
		spotShare = prices[karpv1.CapacityTypeSpot] / prices[karpv1.CapacityTypeOnDemand]
		catalogue = append(catalogue, aws.InstanceType{
			Name: t.Name, Architecture: architecture, CPUs: int(t.Capacity.Cpu().Value()), MemoryMiB: int(t.Capacity.Memory().Value() >> 20),
			Zones: aws.WorldZones(), OnDemandPrice: prices[karpv1.CapacityTypeOnDemand], SpotPrice: prices[karpv1.CapacityTypeSpot],
		})
	}
	for _, t := range gpu.Types() {
		catalogue = append(catalogue, aws.InstanceType{
			Name: t.Name, Architecture: "x86_64", CPUs: int(t.CPUs), MemoryMiB: int(t.MemoryGiB << 10), Devices: int(t.GPUs),
			Zones: aws.WorldZones(), OnDemandPrice: t.Price, SpotPrice: t.Price * spotShare,
		})
	}
	return catalogue, nil
}
