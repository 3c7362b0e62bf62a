//go:build fixed_catalogue

package provider

import (
	stock "sigs.k8s.io/karpenter/kwok/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
)

// ConstructInstanceTypes returns the stock catalogue and the GPU types.
func ConstructInstanceTypes() ([]*cloudprovider.InstanceType, error) {
	catalogue, err := stock.ConstructInstanceTypes()
	return extended(catalogue), err
}
