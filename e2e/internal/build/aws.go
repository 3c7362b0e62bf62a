package build

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/modfile"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok"
)

// SimulatorProgram is the simulated AWS.
const SimulatorProgram = "aws"

// awsControllerRecipe builds the provider's own main package, with nothing added.
func awsControllerRecipe(karpenter release.Karpenter) (recipe, error) {
	version, digest := karpenter.Version, sha256.New()
	if karpenter.Checkout != "" {
		version = CheckoutVersion
		replacements, err := localReplacements(karpenter.Checkout)
		for _, dir := range append(replacements, karpenter.Checkout) {
			if err == nil {
				err = eachSource(os.DirFS(dir), hashInto(digest))
			}
		}
		if err != nil {
			return recipe{}, fmt.Errorf("reading the sources of the AWS provider %s: %w", karpenter, err)
		}
	}
	return recipe{
		name: "AWS-provider", module: release.AWSModule, version: version, checkout: karpenter.Checkout,
		sourceDigest: digest.Sum(nil),
		programs:     map[string]string{"karpenter": release.AWSModule + "/cmd/controller"},
		stamps:       []string{release.KarpenterModule + "/pkg/operator.Version=" + version},
		prepare: func(ctx context.Context, s *scratch) error {
			core, err := coreIn(s.source)
			if err != nil {
				return err
			}
			if known := release.AWS.KnownCore(version); known != "" && known != core {
				return fmt.Errorf("it embeds Karpenter %s, and plumbline would hold it to %s", core, known)
			}
			if err := copyCRDs(s, release.AWS); err != nil {
				return err
			}
			return addBindHost(ctx, s)
		},
		coldMinutes: 5,
	}, nil
}

// simulatorRecipe builds against the default provider, whose compiled packages the controller's build has then left in Go's cache.
func simulatorRecipe() recipe {
	return recipe{
		name: "simulated-AWS", module: release.AWSModule, version: release.DefaultAWS,
		sourceDigest: digestOf(embeddedDigest(kwok.AWSSources)),
		programs:     map[string]string{SimulatorProgram: scratchModule + "/kwok/aws/internal/simulator"},
		prepare: func(ctx context.Context, s *scratch) error {
			if err := writeOwnSources(s, kwok.AWSSources); err != nil {
				return err
			}
			return addBindHost(ctx, s)
		},
		coldMinutes: 4,
	}
}

// CoreOf returns the version of Karpenter's core that the AWS provider embeds. Only for a release that is not known does it download anything.
func CoreOf(ctx context.Context, provider release.Karpenter, progress io.Writer) (string, error) {
	if known := release.AWS.KnownCore(provider.Version); known != "" {
		return known, nil
	}
	source := provider.Checkout
	if source == "" {
		work, err := os.MkdirTemp("", "plumbline-module-")
		if err != nil {
			return "", err
		}
		defer os.RemoveAll(work)
		s, err := newScratch(ctx, recipe{module: release.AWSModule, version: provider.Version}, work, progress)
		if err != nil {
			return "", err
		}
		source = s.source
	}
	return coreIn(source)
}

// coreIn gives [CheckoutVersion] for a core that is replaced by a folder or a fork.
func coreIn(source string) (string, error) {
	file, err := readGoMod(source)
	if err != nil {
		return "", err
	}
	for _, replace := range file.Replace {
		if replace.Old.Path == release.KarpenterModule && replace.New.Path == replace.Old.Path {
			return replace.New.Version, nil
		} else if replace.Old.Path == release.KarpenterModule {
			return CheckoutVersion, nil
		}
	}
	for _, require := range file.Require {
		if require.Mod.Path == release.KarpenterModule {
			return require.Mod.Version, nil
		}
	}
	return "", fmt.Errorf("the go.mod in %s does not require %s", source, release.KarpenterModule)
}

// localReplacements lists the folders outside the module cache that a checkout's go.mod builds from, such as a checkout of the core.
func localReplacements(checkout string) (dirs []string, _ error) {
	file, err := readGoMod(checkout)
	if err != nil {
		return nil, err
	}
	for _, replace := range file.Replace {
		if target := replace.New.Path; filepath.IsAbs(target) {
			dirs = append(dirs, target)
		} else if modfile.IsDirectoryPath(target) {
			dirs = append(dirs, filepath.Join(checkout, target))
		}
	}
	return dirs, nil
}
