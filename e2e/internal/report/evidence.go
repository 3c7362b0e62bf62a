package report

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/history"
)

// History reads the attempt's history from the artifacts folder. If it has none, the error is [fs.ErrNotExist].
func (r Result) History(artifacts *os.Root) (*history.History, error) {
	if r.Folder == "" {
		return nil, fs.ErrNotExist
	}
	return readHistory(artifacts, filepath.FromSlash(path.Join(r.Folder, HistoryFile)))
}

// WriteHistory stores a history in an attempt's folder.
func WriteHistory(dir string, h *history.History) error {
	file, err := os.Create(filepath.Join(dir, HistoryFile))
	if err != nil {
		return err
	}
	return errors.Join(h.Write(file), file.Close())
}
