package report

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"

	"github.com/samber/lo"
)

// The files in an attempt's folder, besides each component's log.
const (
	HistoryFile  = "history.jsonl"
	TimelineFile = "timeline.txt"
	FailureFile  = "failure.txt"
	OutputFile   = "output.log"
	CaseFile     = "case.json"
)

// WorkerLog names the file with what a worker printed.
func WorkerLog(lane int) string { return fmt.Sprintf("worker-%d.log", lane) }

// Layout says what a run may write, so that a collision is found before anything changes.
type Layout struct {
	// Logs are those of each attempt's cluster.
	Logs []string
	// Files are those at the top that only some runs write.
	Files []string
	// Folders are those of the attempts.
	Folders []string
}

// collisions finds what is in the run's way, apart from its own earlier files.
func (l Layout) collisions(root *os.Root, own []string) error {
	var errs []error
	files := slices.Clone(l.Files)
	for _, folder := range l.Folders {
		errs = append(errs, checkFolder(root, folder))
		for _, name := range append([]string{HistoryFile, TimelineFile, FailureFile, CaseFile}, l.Logs...) {
			files = append(files, path.Join(folder, name))
		}
	}
	for _, file := range files {
		if _, err := root.Lstat(file); err == nil && !slices.Contains(own, file) {
			errs = append(errs, foreign(file))
		}
	}
	return errors.Join(lo.UniqBy(lo.Compact(errs), error.Error)...)
}
