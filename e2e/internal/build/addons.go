package build

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/build/image"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// What the folder of add-ons holds.
const (
	ImagesFile = "images.tar"
	ChartDir   = "chart"
	CRDsDir    = "crds"
)

// The images in [ImagesFile], besides those of package realnode. They exist only inside one cluster, so one tag serves every version.
const (
	KarpenterRepository = "plumbline.invalid/karpenter"
	KarpenterTag        = "under-test"
	KwokImage           = "plumbline.invalid/kwok:" + release.Kwok
	SimulatorImage      = "plumbline.invalid/cloud:simulated"
)

// addonsRecipe is all that goes into a kind cluster once it is up: images, and Karpenter's chart and CRDs.
func addonsRecipe(karpenter provider.Controller) (recipe, error) {
	controller, err := controllerRecipe(karpenter)
	source := karpenter.Provider.Source()
	r := recipe{
		name: "add-ons", module: controller.module, version: controller.version, checkout: controller.checkout, goos: linux,
		files:    []string{ImagesFile, ChartDir + "/Chart.yaml"},
		parts:    []recipe{controller.forLinux(), kwokRecipe().forLinux(), realNodeRecipe()},
		assemble: func(_ context.Context, s *scratch) error { return assembleAddons(s, source) },
	}
	if source.Simulator != nil {
		r.parts = append(r.parts, simulatorRecipe(karpenter.Provider).forLinux())
	}
	// The controller's key does not cover a chart in a top-level folder with no Go in it.
	if err == nil && karpenter.Checkout != "" {
		digest := sha256.New()
		_ = eachChartFile(karpenter.Checkout, source.Chart, hashInto(digest)) // the assembly reports a chart that cannot be read
		r.sourceDigest = digest.Sum(nil)
	}
	return r, err
}

func assembleAddons(s *scratch, source provider.Source) error {
	copyChartFile := func(name string, content []byte) error {
		dest := filepath.Join(s.output, ChartDir, filepath.FromSlash(name))
		return errors.Join(os.MkdirAll(filepath.Dir(dest), 0o755), os.WriteFile(dest, content, 0o644))
	}
	if err := errors.Join(eachChartFile(s.source, source.Chart, copyChartFile), copyCRDs(s, source)); err != nil {
		return err
	}
	karpenter, kwok, realNode := s.parts[0], s.parts[1], s.parts[2]
	images := []image.Image{
		image.Of(KarpenterRepository+":"+KarpenterTag, filepath.Join(karpenter, "karpenter")),
		image.Of(KwokImage, filepath.Join(kwok, "kwok")),
		image.Of(realnode.AppImage, filepath.Join(realNode, "app")),
		image.Of(realnode.DevicePluginImage, filepath.Join(realNode, "device-plugin")),
	}
	if source.Simulator != nil {
		images = append(images, image.Of(SimulatorImage, filepath.Join(s.parts[3], source.Simulator.Program)))
	}
	return image.WriteArchive(filepath.Join(s.output, ImagesFile), images...)
}

// eachChartFile visits the provider's Helm chart but for its CRDs, which are never installed, and in a checkout are links that lead out of it.
func eachChartFile(source, dir string, visit func(name string, content []byte) error) error {
	chart := os.DirFS(filepath.Join(source, dir))
	err := fs.WalkDir(chart, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "crds" && entry.IsDir():
			return fs.SkipDir
		case name == "crds" || entry.IsDir():
			return nil
		}
		content, err := fs.ReadFile(chart, name)
		if err != nil {
			return err
		}
		return visit(name, content)
	})
	if err != nil {
		return fmt.Errorf("reading Karpenter's Helm chart in %s: %w", dir, err)
	}
	return nil
}
