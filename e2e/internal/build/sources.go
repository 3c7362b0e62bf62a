package build

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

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

// CheckoutDigest covers all that a build reads of a checkout, apart from one folder that may be inside it.
func CheckoutDigest(checkout, except string) (string, error) {
	skipped, _ := os.Stat(except) // one that is not there yet holds nothing
	digest := sha256.New()
	if err := eachSource(without{os.DirFS(checkout), checkout, skipped}, hashInto(digest)); err != nil {
		return "", fmt.Errorf("reading the sources in %s: %w", checkout, err)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// without is a tree that does not list one of its folders.
type without struct {
	fs.FS
	root    string
	skipped fs.FileInfo
}

func (w without) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(filepath.Join(w.root, name))
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		info, _ := entry.Info() // one that has gone is not the same
		return os.SameFile(info, w.skipped)
	}), err
}
