// Package marker tells plumbline's folders in the cache from the user's, who may point the cache at any folder.
package marker

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// File is the marker's name.
const File = ".plumbline"

// text names the folder, so that a user's copy under another name is theirs.
func text(dir string) string {
	return fmt.Sprintf("plumbline made the folder %s, and may delete it.\n", filepath.Base(dir))
}

// Has reports whether dir is a folder that plumbline made. A link to one is not.
func Has(dir string) bool {
	folder, folderErr := os.Lstat(dir)
	file, fileErr := os.Lstat(filepath.Join(dir, File))
	if folderErr != nil || fileErr != nil || !folder.IsDir() || !file.Mode().IsRegular() {
		return false
	}
	content, err := os.ReadFile(filepath.Join(dir, File))
	return err == nil && string(content) == text(dir)
}

// Mkdir makes a marked folder in one step. If plumbline has made it before, the error is [fs.ErrExist].
func Mkdir(dir string) error {
	empty, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(empty)
	return Rename(empty, dir)
}

// Rename marks a folder and moves it to dir, which must not exist.
func Rename(from, dir string) error {
	if err := os.WriteFile(filepath.Join(from, File), []byte(text(dir)), 0o644); err != nil {
		return err
	}
	err := os.Rename(from, dir)
	if _, statErr := os.Lstat(dir); err != nil && statErr == nil && !Has(dir) {
		return foreign(dir)
	}
	return err
}

// Remove deletes a marked folder, if there is anything at that path, and refuses any other.
// The marker goes last, so that a removal which is cut short can be finished.
func Remove(dir string) error {
	entries, err := os.ReadDir(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case !Has(dir):
		return foreign(dir)
	case err != nil:
		return err
	}
	for _, entry := range entries {
		if entry.Name() != File {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(dir)
}

func foreign(dir string) error {
	return fmt.Errorf("%s is in the way, and lacks plumbline's marker %s; move it or delete it", dir, File)
}
