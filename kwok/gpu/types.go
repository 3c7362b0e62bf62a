// Package gpu describes the simulated GPU instance types.
package gpu

import corev1 "k8s.io/api/core/v1"

// Resource is the extended resource that GPU nodes advertise.
const Resource corev1.ResourceName = "nvidia.com/gpu"

// The GPU instance types, named like the stock provider's: family, CPUs, architecture, system.
const (
	TypeWith1 = "g-4x-amd64-linux"
	TypeWith2 = "g-8x-amd64-linux"
	TypeWith4 = "g-16x-amd64-linux"
	TypeWith8 = "g-32x-amd64-linux"
)

// Type is the shape and hourly on-demand price of a GPU instance type.
type Type struct {
	Name      string
	GPUs      int64
	CPUs      int64
	MemoryGiB int64
	Price     float64
}

// Types lists the GPU instance types, cheapest first. Each costs more than any stock type with as many CPUs.
func Types() []Type {
	return []Type{
		{Name: TypeWith1, GPUs: 1, CPUs: 4, MemoryGiB: 16, Price: 0.75},
		{Name: TypeWith2, GPUs: 2, CPUs: 8, MemoryGiB: 32, Price: 1.5},
		{Name: TypeWith4, GPUs: 4, CPUs: 16, MemoryGiB: 64, Price: 3},
		{Name: TypeWith8, GPUs: 8, CPUs: 32, MemoryGiB: 128, Price: 6},
	}
}
