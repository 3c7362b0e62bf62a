package report

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
)

// Evidence writes new files into one folder below the artifacts, which the run has locked. It replaces nothing, and follows no link.
type Evidence struct{ Artifacts, Folder string }

// Path returns where a file is, or with "" the folder.
func (e Evidence) Path(name string) string {
	return filepath.Join(e.Artifacts, filepath.FromSlash(e.Folder), name)
}

// Write makes a file that the next run will remove.
func (e Evidence) Write(name string, write func(io.Writer) error) error {
	file, err := e.createListed(name)
	if err != nil {
		return err
	}
	digest := sha256.New()
	if err := errors.Join(write(io.MultiWriter(file, digest)), file.Close()); err != nil {
		return err
	}
	return e.list(name, fmt.Sprintf("%x", digest.Sum(nil)))
}

// WriteFile is [Evidence.Write] for what is in memory.
func (e Evidence) WriteFile(name string, content []byte) error {
	return e.Write(name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// WriteHistory stores a history and its timeline.
func (e Evidence) WriteHistory(h *history.History) error {
	return cmp.Or(e.Write(HistoryFile, h.Write), e.Write(TimelineFile, func(w io.Writer) error { return explain.WriteTimeline(w, h) }))
}

// Keep makes a file that no run removes.
func (e Evidence) Keep(name string, content []byte) error {
	file, err := e.create(name)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// Reserve makes an empty file for another process to write, under a [Evidence.FreeName], which it returns. [Evidence.Seal] must follow.
func (e Evidence) Reserve(name string) (string, error) {
	name = e.FreeName(name)
	file, err := e.createListed(name)
	if err != nil {
		return "", err
	}
	return name, file.Close()
}

// Seal notes what a file holds. If anyone changes it after that, it is theirs.
func (e Evidence) Seal(name string) error {
	return e.inRoot(func(root *os.Root) error {
		digest, err := digestOfFile(root, path.Join(e.Folder, name))
		if err != nil {
			return err
		}
		return e.list(name, digest)
	})
}

// FreeName returns the name or, if that is taken, the first free one such as output-2.log.
func (e Evidence) FreeName(name string) string {
	free, extension := name, path.Ext(name)
	for n := 2; ; n++ {
		if _, err := os.Lstat(e.Path(free)); err != nil {
			return free
		}
		free = fmt.Sprintf("%s-%d%s", strings.TrimSuffix(name, extension), n, extension)
	}
}

func (e Evidence) createListed(name string) (*os.File, error) {
	file, err := e.create(name)
	if err != nil {
		return nil, err
	}
	if err := e.list(name, ""); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	return file, nil
}

func (e Evidence) create(name string) (file *os.File, _ error) {
	err := e.inRoot(func(root *os.Root) error {
		folder := path.Clean(e.Folder)
		err := checkFolder(root, folder)
		if err == nil {
			err = root.MkdirAll(folder, 0o755)
		}
		if err == nil {
			file, err = root.OpenFile(path.Join(folder, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		}
		return err
	})
	return file, err
}

func (e Evidence) list(name, digest string) error {
	return e.inRoot(listEntry{path.Join(e.Folder, name), digest}.appendTo)
}

func (e Evidence) inRoot(do func(*os.Root) error) error {
	root, err := os.OpenRoot(e.Artifacts)
	if err != nil {
		return err
	}
	defer root.Close()
	return do(root)
}
