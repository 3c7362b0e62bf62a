package build

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok"
)

// CheckoutVersion is what a Karpenter built from a checkout calls itself.
const CheckoutVersion = "v0.0.0-checkout"

func karpenterRecipe(karpenter release.Karpenter) (recipe, error) {
	if karpenter.AWS {
		return awsControllerRecipe(karpenter)
	}
	version := karpenter.Version
	digest := sha256.New()
	err := eachSource(kwok.Sources, hashInto(digest))
	if err == nil && karpenter.Checkout != "" {
		version = CheckoutVersion
		err = eachSource(os.DirFS(karpenter.Checkout), hashInto(digest))
	}
	if err != nil {
		return recipe{}, fmt.Errorf("reading the sources of Karpenter %s: %w", karpenter, err)
	}
	return recipe{
		name: "Karpenter", module: release.KarpenterModule, version: version, checkout: karpenter.Checkout,
		sourceDigest: digest.Sum(nil),
		programs:     map[string]string{"karpenter": scratchModule + "/karpenter"},
		stamps:       []string{release.KarpenterModule + "/pkg/operator.Version=" + version},
		prepare: func(ctx context.Context, s *scratch) error {
			if err := errors.Join(writeDecoratedMain(s), copyCRDs(s, release.KWOK), chooseTags(s)); err != nil {
				return err
			}
			return addBindHost(ctx, s)
		},
		coldMinutes: 3,
	}, nil
}

// writeDecoratedMain writes the release's own kwok/main.go, with the stock provider's import swapped for our decorator.
func writeDecoratedMain(s *scratch) error {
	const stockImport = `kwok "` + release.KarpenterModule + `/kwok/cloudprovider"`
	main, err := os.ReadFile(filepath.Join(s.source, "kwok", "main.go"))
	if err != nil {
		return err
	}
	if !bytes.Contains(main, []byte(stockImport)) {
		return fmt.Errorf("its kwok/main.go lacks the import %s, which plumbline swaps for its decorator", stockImport)
	}
	main = bytes.Replace(main, []byte(stockImport), []byte(`kwok "`+scratchModule+`/kwok/provider"`), 1)
	if err := s.write("karpenter/main.go", main); err != nil {
		return err
	}
	return writeOwnSources(s, kwok.Sources)
}

// writeOwnSources puts packages from below kwok/ where their imports expect them.
func writeOwnSources(s *scratch, sources fs.FS) error {
	return eachSource(sources, func(name string, content []byte) error { return s.write("kwok/"+name, content) })
}

func copyCRDs(s *scratch, provider release.Provider) error {
	for _, dir := range crdFolders(provider) {
		if err := os.CopyFS(filepath.Join(s.output, CRDsDir), os.DirFS(filepath.Join(s.source, dir))); err != nil {
			return fmt.Errorf("reading the CRDs in %s: %w", dir, err)
		}
	}
	return nil
}

// eachSource visits, in a fixed order, the files of a tree that can end up in a binary, its CRDs or its chart.
func eachSource(tree fs.FS, visit func(name string, content []byte) error) error {
	return fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case entry.IsDir() && name != "." && path.Dir(name) == "." && !mayBeBuilt(tree, name):
			return fs.SkipDir
		case !entry.Type().IsRegular() || strings.HasSuffix(name, "_test.go"):
			return nil
		case !slices.Contains([]string{".go", ".mod", ".sum", ".json", ".yaml", ".tpl"}, path.Ext(name)):
			return nil
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		return visit(name, content)
	})
}

// mayBeBuilt is false for a top-level folder, such as a run's artifacts, that has no Go file and no package above it to embed it.
func mayBeBuilt(tree fs.FS, dir string) bool {
	above, _ := fs.Glob(tree, "*.go") // the pattern is valid
	found := len(above) > 0
	_ = fs.WalkDir(tree, dir, func(name string, _ fs.DirEntry, err error) error {
		// The walk that asks reports what cannot be read.
		if found = found || err != nil || path.Ext(name) == ".go"; found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}

func hashInto(digest io.Writer) func(string, []byte) error {
	return func(name string, content []byte) error {
		_, err := fmt.Fprintf(digest, "%q %d\n%s", name, len(content), content)
		return err
	}
}
