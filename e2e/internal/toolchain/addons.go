package toolchain

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/image"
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
)

// addonsRecipe is all that goes into a kind cluster once it is up: images, and Karpenter's chart and CRDs.
func addonsRecipe(karpenter release.Karpenter) (recipe, error) {
	controller, err := karpenterRecipe(karpenter)
	return recipe{
		name: "add-ons", module: controller.module, version: controller.version, checkout: controller.checkout, goos: linux,
		files:    []string{ImagesFile, ChartDir + "/Chart.yaml"},
		parts:    []recipe{controller.forLinux(), kwokRecipe().forLinux(), realNodeRecipe()},
		assemble: assembleAddons,
	}, err
}

func assembleAddons(_ context.Context, s *scratch) error {
	karpenter, kwok, realNode := s.parts[0], s.parts[1], s.parts[2]
	if err := os.CopyFS(filepath.Join(s.output, ChartDir), os.DirFS(filepath.Join(s.source, "kwok", "charts"))); err != nil {
		return fmt.Errorf("reading Karpenter's Helm chart in kwok/charts: %w", err)
	}
	if err := copyCRDs(s, release.KWOK); err != nil {
		return err
	}
	return image.WriteArchive(filepath.Join(s.output, ImagesFile),
		image.Of(KarpenterRepository+":"+KarpenterTag, filepath.Join(karpenter, "karpenter")),
		image.Of(KwokImage, filepath.Join(kwok, "kwok")),
		image.Of(realnode.AppImage, filepath.Join(realNode, "app")),
		image.Of(realnode.DevicePluginImage, filepath.Join(realNode, "device-plugin")))
}
