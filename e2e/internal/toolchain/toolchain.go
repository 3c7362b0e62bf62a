// Package toolchain builds the components of a cluster from their Go modules, and caches them.
package toolchain

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// CacheVariable is the environment variable that moves the cache.
const CacheVariable = "PLUMBLINE_CACHE"

// CacheDir returns the absolute path of plumbline's cache.
func CacheDir() (string, error) {
	if dir := os.Getenv(CacheVariable); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache folder (%w); set %s", err, CacheVariable)
	}
	return filepath.Join(dir, "plumbline"), nil
}

// Binaries names the folders that hold a cluster's programs.
type Binaries struct {
	// ControlPlane holds etcd, kube-apiserver, kube-controller-manager, kube-scheduler and kubectl.
	ControlPlane string
	// Kwok holds kwok.
	Kwok string
	// Karpenter holds karpenter, and its release's CRDs under crds/.
	Karpenter string
}

// Complete fills in the folders that b lacks, building what is not cached and reporting on that to progress.
func (b Binaries) Complete(ctx context.Context, kubernetes string, karpenter release.Karpenter, progress io.Writer) (Binaries, error) {
	dir, err := CacheDir()
	if err != nil {
		return b, err
	}
	builds := cache{dir: dir, progress: progress}
	// Karpenter goes first: a checkout that does not compile should not cost a control-plane build to find out.
	if b.Karpenter == "" {
		controller, err := karpenterRecipe(karpenter)
		if err != nil {
			return b, err
		}
		if b.Karpenter, err = builds.ensure(ctx, controller); err != nil {
			return b, err
		}
	}
	if b.Kwok == "" {
		if b.Kwok, err = builds.ensure(ctx, kwokRecipe()); err != nil {
			return b, err
		}
	}
	if b.ControlPlane == "" {
		b.ControlPlane, err = builds.ensure(ctx, controlPlaneRecipe(kubernetes))
	}
	return b, err
}
