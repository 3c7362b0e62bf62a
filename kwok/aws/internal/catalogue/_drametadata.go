// This file needs a newer provider than plumbline itself can import. The simulator's build takes the underscore from its name.

package catalogue

import "github.com/aws/karpenter-provider-aws/pkg/providers/drametadata"

func init() {
	for name, devices := range drametadata.GPUMetadataByInstanceType {
		shippedGPUs[name] = int32(devices.Count)
	}
	for name, devices := range drametadata.EFAMetadataByInstanceType {
		shippedEFAs[name] = int32(devices.Count)
	}
}
