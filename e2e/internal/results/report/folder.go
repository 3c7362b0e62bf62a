// Package report writes a run's artifacts folder: its results, its evidence, and the reports and grids that are made from them.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gofrs/flock"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	junitFile   = "junit.xml"
	summaryFile = "summary.md"
	pageFile    = "report.html"
)

// Folder is an artifacts folder that one run has locked.
type Folder struct {
	// Path is absolute.
	Path string
	lock *flock.Flock
}

// OpenFolder takes an artifacts folder, and clears out an earlier run's evidence so that it cannot be taken for this one's.
// Files that plumbline did not write are left alone. If one is in the run's way, nothing is changed.
func OpenFolder(path string, layout Layout) (*Folder, error) {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return nil, err
	}
	f, err := lockFolder(path)
	if err != nil {
		return nil, err
	}
	if err := f.clear(layout); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// lockFolder locks a folder as it is, unless writing the reports would replace someone else's file.
func lockFolder(path string) (*Folder, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("it is not a folder; name the one that holds %s", results.File)
	}
	f := &Folder{Path: absolute, lock: flock.New(absolute, flock.SetFlag(os.O_RDONLY))}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another plumbline is writing to it")
	}
	if err := errors.Join(f.mayReplace(summaryFile), f.mayReplace(pageFile), f.mayReplace(junitFile)); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// CheckFolder says why [OpenFolder] would refuse a folder, and changes nothing.
func CheckFolder(path string, layout Layout) error {
	f, err := lockFolder(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.earlierEvidence(layout)
	return err
}

// earlierEvidence returns the files that an earlier run wrote, or what else is in this one's way.
func (f *Folder) earlierEvidence(layout Layout) ([]string, error) {
	earlier, err := results.Read(f.Path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := errors.Join(f.mayReplace(results.File), f.mayReplace(results.CRDsFile), f.mayReplace(results.RehearsalFile), f.mayReplace(writtenFile)); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	own, err := listedFiles(root)
	if errors.Is(err, fs.ErrNotExist) {
		own = inferredFiles(root, earlier)
	} else if err != nil {
		return nil, err
	}
	return own, layout.collisions(root, own)
}

func (f *Folder) clear(layout Layout) error {
	own, err := f.earlierEvidence(layout)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range append(own, summaryFile, pageFile, results.CRDsFile, results.RehearsalFile) {
		if err := root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			_ = root.Remove(folder) // one that holds anything else stays
		}
	}
	return f.replace(writtenFile, []byte(writtenSignature))
}

// Write replaces results.json and junit.xml, each in one step.
func (f *Folder) Write(run results.Run) error {
	content, resultsErr := json.MarshalIndent(run, "", "  ")
	xml, junitErr := junit(run)
	if err := errors.Join(resultsErr, junitErr); err != nil {
		return err
	}
	return errors.Join(f.replace(results.File, append(content, '\n')), f.replace(junitFile, xml))
}

func (f *Folder) replace(name string, content []byte) error {
	if err := f.mayReplace(name); err != nil {
		return err
	}
	return text.WriteFile(filepath.Join(f.Path, name), content)
}

// signatures are what plumbline's own files have near their start. Their names are common, so a results.json beside them proves nothing.
var signatures = map[string]*regexp.Regexp{
	summaryFile: beginning(summarySignature), pageFile: beginning(pageSignature), results.CRDsFile: beginning(crdsSignature), results.RehearsalFile: beginning(crdsSignature),
	writtenFile: beginning(writtenSignature),
	junitFile:   regexp.MustCompile(`^[^>]*>\s*<testsuites [^>]*>\s*<testsuite name="plumbline" package="plumbline"`),
	// Reading it has shown whose it is.
	results.File: beginning(""),
}

func beginning(signature string) *regexp.Regexp {
	return regexp.MustCompile("^" + regexp.QuoteMeta(signature))
}

func (f *Folder) mayReplace(name string) error {
	return checkSignature(filepath.Join(f.Path, name), signatures[name])
}

// checkSignature refuses a file that exists and does not begin as plumbline's does.
func checkSignature(path string, signature *regexp.Regexp) error {
	dir, name := filepath.Split(path)
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular() || !signature.MatchString(startOf(os.DirFS(filepath.Clean(dir)), name)):
		return foreign(name)
	}
	return nil
}

// startOf returns enough of a file to tell whose it is, or "" if it cannot be read.
func startOf(folder fs.FS, name string) string {
	const enough = 1024
	file, err := folder.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(text.Decode(file), enough))
	return strings.ReplaceAll(string(start), "\r\n", "\n")
}

func foreign(name string) error {
	return fmt.Errorf("it holds a %s that plumbline did not write; move it, or name another folder", name)
}

// Page is the path of report.html.
func (f *Folder) Page() string { return filepath.Join(f.Path, pageFile) }

// Close lets another run take the folder.
func (f *Folder) Close() { _ = f.lock.Close() }

const crdsSignature = "{\n  \"writtenBy\": \"plumbline\","

// WriteCRDs replaces [results.CRDsFile] in one step, in a folder that the run has locked.
func WriteCRDs(folder string, crds results.CRDs) error {
	crds.WrittenBy, crds.SchemaVersion = "plumbline", results.SchemaVersion
	if crds.Definitions == nil {
		crds.Definitions = []crd.Definition{}
	}
	content, err := json.MarshalIndent(crds, "", "  ")
	if err != nil {
		return err
	}
	return (&Folder{Path: folder}).replace(results.CRDsFile, append(content, '\n'))
}

// WriteRehearsal replaces [results.RehearsalFile] in one step. Its first field must be writtenBy, indented by two spaces.
func (f *Folder) WriteRehearsal(content []byte) error {
	return f.replace(results.RehearsalFile, content)
}
