package toolchain

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// recipeRevision is part of every cache key. Raise it when a change to this package changes what it builds.
const recipeRevision = 1

// recipe says how to build one component.
type recipe struct {
	name    string
	module  string
	version string
	// checkout replaces the module's published source.
	checkout string
	// sourceDigest covers the input that the version does not: our own sources, and a checkout.
	sourceDigest []byte
	// programs maps each file to build to its main package.
	programs map[string]string
	// stamps are the linker's -X assignments.
	stamps []string
	// stagingVersion is the published version of the modules that the go.mod replaces with its own subfolders.
	stagingVersion string
	// prepare may add to the scratch module, and to the output, before the build.
	prepare func(context.Context, *scratch) error
	// coldMinutes is roughly how long the build takes on 2 cores with an empty Go cache.
	coldMinutes int
}

func (r recipe) key() string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %x", recipeRevision, r.programs, r.stamps, r.sourceDigest))
	return fmt.Sprintf("%s-%s-%s-%s-%x", strings.ToLower(r.name), r.version, runtime.GOOS, runtime.GOARCH, digest[:6])
}

func (r recipe) String() string {
	if r.checkout != "" {
		return r.name + " from " + r.checkout
	}
	return r.name + " " + r.version
}

func controlPlaneRecipe(version string) recipe {
	const module = "k8s.io/kubernetes"
	programs := map[string]string{"etcd": "go.etcd.io/etcd/server/v3"}
	for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"} {
		programs[name] = module + "/cmd/" + name
	}
	var stamps []string
	minor := strings.Split(version, ".")[1]
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		stamps = append(stamps, pkg+".gitVersion="+version, pkg+".gitMajor=1", pkg+".gitMinor="+minor)
	}
	return recipe{
		name: "Kubernetes", module: module, version: version, programs: programs, stamps: stamps,
		stagingVersion: "v0" + strings.TrimPrefix(version, "v1"),
		coldMinutes:    10,
	}
}

func kwokRecipe() recipe {
	return recipe{
		name: "kwok", module: "sigs.k8s.io/kwok", version: release.Kwok,
		programs:    map[string]string{"kwok": "sigs.k8s.io/kwok/cmd/kwok"},
		coldMinutes: 2,
	}
}
