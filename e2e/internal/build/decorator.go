package build

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/provider"
)

// decorate writes the release's own main.go, with the stock provider's import swapped for the decorator's.
func decorate(s *scratch, source provider.Source) error {
	decorator := source.Decorator
	if decorator == nil {
		return nil
	}
	main, err := os.ReadFile(filepath.Join(s.source, source.Main, "main.go"))
	if err != nil {
		return err
	}
	if !bytes.Contains(main, []byte(decorator.StockImport)) {
		return fmt.Errorf("its %s/main.go lacks the import %s, which plumbline swaps for its decorator", source.Main, decorator.StockImport)
	}
	name, _, _ := strings.Cut(decorator.StockImport, " ")
	main = bytes.Replace(main, []byte(decorator.StockImport), fmt.Appendf(nil, "%s %q", name, path.Join(scratchModule, decorator.Package)), 1)
	s.tags, err = tagsFor(os.DirFS(s.source), decorator.Tags)
	return errors.Join(err, s.write("karpenter/main.go", main), writeOwnSources(s, decorator.Sources))
}

func tagsFor(source fs.FS, candidates []provider.Tag) (tags []string, _ error) {
	for _, t := range candidates {
		found := false
		tree, err := fs.Sub(source, t.Dir)
		if err == nil {
			err = eachSource(tree, func(_ string, content []byte) error {
				found = found || bytes.Contains(content, []byte(t.Lacks))
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("reading Karpenter's %s: %w", t.Dir, err)
		}
		if !found {
			tags = append(tags, t.Name)
		}
	}
	return tags, nil
}
