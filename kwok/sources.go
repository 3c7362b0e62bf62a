// Package kwok is the root of the simulated world. It carries the sources that plumbline compiles at run time.
package kwok

import "embed"

// Sources holds the packages that the decorator is built from, into each Karpenter release.
//
//go:embed cloud/*.go gpu/*.go provider/*.go
var Sources embed.FS

// RealNodeSources holds the programs that run on a real kubelet.
//
//go:embed realnode/*.go realnode/internal/app/*.go gpu/internal/deviceplugin/*.go
var RealNodeSources embed.FS

// AWSSources holds the packages that the simulated AWS is built from.
//
//go:embed aws/*.go aws/internal/*/*.go cloud/*.go gpu/*.go
var AWSSources embed.FS
