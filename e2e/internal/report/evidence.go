package report

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/explain"
)

// History reads the attempt's history from the artifacts folder. If it has none, the error is [fs.ErrNotExist].
func (r Result) History(artifacts *os.Root) (*history.History, error) {
	if r.Folder == "" {
		return nil, fs.ErrNotExist
	}
	return readHistory(artifacts, filepath.FromSlash(path.Join(r.Folder, HistoryFile)))
}

// WriteHistory stores a history and its timeline in an attempt's folder.
func WriteHistory(dir string, h *history.History) error {
	return cmp.Or(
		stream(filepath.Join(dir, HistoryFile), h.Write),
		stream(filepath.Join(dir, TimelineFile), func(w io.Writer) error { return explain.WriteTimeline(w, h) }))
}

func stream(name string, write func(io.Writer) error) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
