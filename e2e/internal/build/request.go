// Package build builds the components of a cluster from their Go modules, assembles images of them, and caches both.
package build

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/provider"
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

// Request says which releases a cluster is made of.
type Request struct {
	Kubernetes string
	Karpenter  provider.Controller
	// Prebuilt takes Kubernetes and etcd from their official downloads, where there are any.
	Prebuilt bool
	// Kubectl asks for one beside a control plane that is built from source. No spec needs it.
	Kubectl bool
	// Cover builds Karpenter with Go's coverage.
	Cover bool
}

// Binaries names the folders that hold a local cluster's programs.
type Binaries struct {
	// ControlPlane holds the [ControlPlanePrograms].
	ControlPlane string
	// Kubectl holds kubectl, if it was asked for and had to be built.
	Kubectl string
	// Kwok holds kwok.
	Kwok string
	// Karpenter holds karpenter, and its release's CRDs under crds/.
	Karpenter string
	// Simulator holds the provider's simulator, if it has one.
	Simulator string
}

// Complete fills in the folders that b lacks, building what is not cached and reporting on that to progress.
func (b Binaries) Complete(ctx context.Context, request Request, progress io.Writer) (Binaries, error) {
	wants, err := b.wants(request, progress)
	if err == nil {
		err = supply(ctx, wants, progress)
	}
	return b, err
}

// Backlog returns what [Binaries.Complete] would build.
func (b Binaries) Backlog(request Request) (Backlog, error) {
	wants, err := b.wants(request, io.Discard)
	if err != nil {
		return Backlog{}, err
	}
	return backlogOf(wants)
}

func (b *Binaries) wants(request Request, progress io.Writer) (wants []want, _ error) {
	// Karpenter goes first: a checkout that does not compile should not cost a control-plane build to find out.
	if b.Karpenter == "" {
		controller, err := controllerRecipe(request.Karpenter)
		if err != nil {
			return nil, err
		}
		if request.Cover {
			controller = withCoverage(controller, request.Karpenter.Provider.Source())
		}
		wants = append(wants, want{controller, &b.Karpenter})
	}
	if b.Simulator == "" && request.Karpenter.Provider.Source().Simulator != nil {
		wants = append(wants, want{simulatorRecipe(request.Karpenter.Provider), &b.Simulator})
	}
	if b.Kwok == "" {
		wants = append(wants, want{kwokRecipe(), &b.Kwok})
	}
	if b.ControlPlane == "" {
		controlPlane := hostControlPlane(request, runtime.GOOS, progress)
		wants = append(wants, want{controlPlane, &b.ControlPlane})
		if request.Kubectl && !slices.Contains(controlPlane.files, "kubectl") {
			wants = append(wants, want{kubectlRecipe(request.Kubernetes), &b.Kubectl})
		}
	}
	return wants, nil
}

func hostControlPlane(request Request, goos string, progress io.Writer) recipe {
	if request.Prebuilt && goos == linux {
		return prebuiltControlPlaneRecipe(request.Kubernetes)
	}
	if request.Prebuilt {
		fmt.Fprintf(progress, "Kubernetes publishes no servers for %s, so despite --prebuilt they come from source\n", goos)
	}
	return controlPlaneRecipe(request.Kubernetes)
}

// KindParts is what a kind cluster is made of.
type KindParts struct {
	// Helm holds helm.
	Helm string
	// Addons holds [ImagesFile], [ChartDir] and [CRDsDir].
	Addons string
	// NodeImage is the image's name in Docker.
	NodeImage string
	// Built holds the archive of that image, if it is one that plumbline built.
	Built string
}

// NodeImageArchive returns the file in Built.
func (p KindParts) NodeImageArchive() string { return filepath.Join(p.Built, nodeImageFile) }

// Complete fills in the parts that p lacks, building what is not cached and reporting on that to progress.
func (p KindParts) Complete(ctx context.Context, request Request, progress io.Writer) (KindParts, error) {
	wants, err := p.wants(request)
	if err == nil {
		err = supply(ctx, wants, progress)
	}
	if p.Built != "" {
		p.NodeImage = nodeImageTag(filepath.Base(p.Built))
	}
	return p, err
}

// Backlog returns what [KindParts.Complete] would build.
func (p KindParts) Backlog(request Request) (Backlog, error) {
	wants, err := p.wants(request)
	if err != nil {
		return Backlog{}, err
	}
	return backlogOf(wants)
}

func (p *KindParts) wants(request Request) ([]want, error) {
	addons, err := addonsRecipe(request.Karpenter)
	wants := []want{{addons, &p.Addons}, {helmRecipe(), &p.Helm}}
	if p.NodeImage == "" {
		wants = append(wants, want{nodeImageRecipe(request.Kubernetes, request.Prebuilt), &p.Built})
	}
	return wants, err
}

// CachedKubectl returns the folder of this version's kubectl, or "" if none has been built or downloaded.
func CachedKubectl(kubernetes string) string {
	c, err := openCache(io.Discard)
	if err != nil || !slices.Contains(release.KubernetesVersions(), kubernetes) {
		return ""
	}
	for _, r := range []recipe{kubectlRecipe(kubernetes), prebuiltControlPlaneRecipe(kubernetes)} {
		if c.has(r) && r.system() == runtime.GOOS {
			return c.entry(r)
		}
	}
	return ""
}
