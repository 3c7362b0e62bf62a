package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	resultsFile = "results.json"
	junitFile   = "junit.xml"
	summaryFile = "summary.md"
	pageFile    = "report.html"
)

// The files in an attempt's folder, besides each component's log.
const (
	HistoryFile  = "history.jsonl"
	TimelineFile = "timeline.txt"
	FailureFile  = "failure.txt"
	OutputFile   = "output.log"
	CaseFile     = "case.json"
)

// evidenceFiles are all that a run writes into an attempt's folder, and so all that the next run may remove.
var evidenceFiles = []string{
	HistoryFile, TimelineFile, FailureFile, OutputFile, CaseFile,
	"audit.log", "etcd.log", "karpenter.log", "kube-apiserver.log", "kube-controller-manager.log", "kube-scheduler.log", "kwok.log",
	"kubelet.log", "containerd.log", "aws.log",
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
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	f, err := hold(path)
	if err != nil {
		return nil, err
	}
	if err := f.clear(); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// hold takes a folder as it is, unless writing the reports would replace someone else's file.
func hold(path string) (*Folder, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("it is not a folder; name the one that holds %s", resultsFile)
	}
	f := &Folder{Path: absolute, lock: flock.New(absolute, flock.SetFlag(os.O_RDONLY))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another plumbline is writing to it")
	}
	if err := errors.Join(f.mayReplace(summaryFile), f.mayReplace(pageFile)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) clear() error {
	earlier, err := Read(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Lstat(filepath.Join(f.Path, junitFile)); err == nil {
			return foreign(junitFile)
		}
	} else if err != nil {
		return err
	}
	if err := errors.Join(f.mayReplace(CRDsFile), f.mayReplace(RehearsalFile)); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for name := range signatures {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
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
	return errors.Join(f.replace(resultsFile, append(results, '\n')), f.replace(junitFile, junit))
}

func (f *Folder) replace(name string, content []byte) error {
	if err := f.mayReplace(name); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(f.Path, name), content, 0o644, renameio.WithTempDir(f.Path))
}

// signatures are how plumbline's own reports begin. Their names are common, so a results.json beside them proves nothing.
var signatures = map[string]string{summaryFile: summarySignature, pageFile: pageSignature, CRDsFile: crdsSignature, RehearsalFile: crdsSignature}

func (f *Folder) mayReplace(name string) error {
	if signature, signed := signatures[name]; signed {
		return checkSignature(filepath.Join(f.Path, name), signature)
	}
	return nil
}

// checkSignature refuses a file that exists and does not begin as plumbline's does.
func checkSignature(path, signature string) error {
	name := filepath.Base(path)
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return foreign(name)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	start := make([]byte, len(signature))
	if _, err := io.ReadFull(text.Decode(file), start); err != nil || string(start) != signature {
		return foreign(name)
	}
	return nil
}

func foreign(name string) error {
	return fmt.Errorf("it holds a %s that plumbline did not write", name)
}

// Page is the path of report.html.
func (f *Folder) Page() string { return filepath.Join(f.Path, pageFile) }

// Close lets another run take the folder.
func (f *Folder) Close() { _ = f.lock.Close() }
