package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

const (
	resultsFile = "results.json"
	junitFile   = "junit.xml"
)

// The files in an attempt's folder, besides each component's log.
const (
	HistoryFile  = "history.jsonl"
	TimelineFile = "timeline.txt"
	FailureFile  = "failure.txt"
	OutputFile   = "output.log"
)

// evidenceFiles are all that a run writes into an attempt's folder, and so all that the next run may remove.
var evidenceFiles = []string{
	HistoryFile, TimelineFile, FailureFile, OutputFile,
	"audit.log", "etcd.log", "karpenter.log", "kube-apiserver.log", "kube-controller-manager.log", "kube-scheduler.log", "kwok.log",
	"kubelet.log", "containerd.log",
}

// WorkerLog names the file with what a worker printed.
func WorkerLog(lane int) string { return fmt.Sprintf("worker-%d.log", lane) }

// Folder is an artifacts folder that one run holds.
type Folder struct {
	// Path is absolute.
	Path string
	lock *flock.Flock
}

// OpenFolder takes an artifacts folder, and clears out an earlier run's evidence so that it cannot be taken for this one's.
// Files that plumbline did not write are left alone.
func OpenFolder(path string) (*Folder, error) {
	absolute, err := filepath.Abs(path)
	if err == nil {
		err = os.MkdirAll(absolute, 0o755)
	}
	if err != nil {
		return nil, err
	}
	f := &Folder{Path: absolute, lock: flock.New(absolute, flock.SetFlag(os.O_RDONLY))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another plumbline is writing to it")
	}
	if err := f.clear(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) clear() error {
	earlier, err := Read(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(filepath.Join(f.Path, junitFile)); err == nil {
			return fmt.Errorf("it holds a %s that plumbline did not write", junitFile)
		}
		return nil
	} else if err != nil {
		return err
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for i, result := range earlier.Specs {
		// There are never more workers than attempts.
		if err := root.Remove(WorkerLog(i + 1)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		folder := filepath.Clean(filepath.FromSlash(result.Folder))
		if folder == "." || !filepath.IsLocal(folder) {
			continue
		}
		for _, name := range evidenceFiles {
			if err := root.Remove(filepath.Join(folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		for ; folder != "."; folder = filepath.Dir(folder) {
			_ = root.Remove(folder) // one that holds anything else stays
		}
	}
	return nil
}

// Write replaces results.json and junit.xml, each in one step.
func (f *Folder) Write(run Run) error {
	results, resultsErr := json.MarshalIndent(run, "", "  ")
	junit, junitErr := run.junit()
	if err := errors.Join(resultsErr, junitErr); err != nil {
		return err
	}
	inFolder := renameio.WithTempDir(f.Path)
	return errors.Join(
		renameio.WriteFile(filepath.Join(f.Path, resultsFile), append(results, '\n'), 0o644, inFolder),
		renameio.WriteFile(filepath.Join(f.Path, junitFile), junit, 0o644, inFolder))
}

// Close lets another run take the folder.
func (f *Folder) Close() { _ = f.lock.Close() }

// Read loads the results.json in an artifacts folder.
func Read(folder string) (Run, error) {
	var run Run
	path := filepath.Join(folder, resultsFile)
	content, err := os.ReadFile(path)
	if err != nil {
		return run, err
	}
	if err := json.Unmarshal(content, &run); err != nil {
		return run, fmt.Errorf("%s is not plumbline's: %w", path, err)
	}
	if run.SchemaVersion != SchemaVersion || run.Specs == nil {
		return run, fmt.Errorf("%s is not plumbline's, or is from a newer one: it lacks specs or schemaVersion %d", path, SchemaVersion)
	}
	return run, nil
}
