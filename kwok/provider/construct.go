//go:build !fixed_catalogue

package provider

import (
	"context"

	stock "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// ConstructInstanceTypes returns the stock catalogue and the GPU types.
func ConstructInstanceTypes(ctx context.Context) ([]*cloudprovider.InstanceType, error) {
	catalogue, err := stock.ConstructInstanceTypes(ctx)
	return extended(catalogue), err
}
