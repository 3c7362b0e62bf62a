//go:build offering_values

package provider

import "sigs.k8s.io/karpenter/pkg/cloudprovider"

type listing = cloudprovider.Offering

func listed(offering cloudprovider.Offering) listing { return offering }

func copyOf(offering listing) cloudprovider.Offering { return offering }
