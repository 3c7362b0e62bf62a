package build

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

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
