// Package kwok is the root of the simulated world. It carries the decorator's
// sources, which the toolchain compiles into each Karpenter release.
package kwok

import "embed"

// Sources holds the packages that the decorator is built from.
//
//go:embed cloud/*.go gpu/*.go provider/*.go
var Sources embed.FS
