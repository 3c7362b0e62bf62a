package matrix

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

// Folder is an artifacts folder that one shard has locked. Others of the same plan may take their turns in it.
type Folder struct {
	record Record
	lock   *flock.Flock
}

// OwnBuild returns a digest of this program.
func OwnBuild() (string, error) {
	path, err := os.Executable()
	if err != nil {
		return "", err
	}
	program, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer program.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, program)
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}

// Open takes a folder for a shard. It withdraws the records of other plans and builds, and leaves every cell's folder as it is.
// It changes nothing unless the folder passes all further checks.
func Open(dir string, plan Plan, shard int, build string, checks ...func(*Folder) error) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	f := &Folder{lock: flock.New(dir, flock.SetFlag(os.O_RDONLY)), record: Record{
		SchemaVersion: schemaVersion, Shard: shard, Build: build, Plan: plan,
		path: filepath.Join(dir, fmt.Sprintf("shard-%d-of-%d.json", shard, plan.Shards)),
	}}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("another plumbline is writing to it")
	}
	if err := f.claim(dir, checks); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) claim(dir string, checks []func(*Folder) error) error {
	if results.IsRunFolder(dir) {
		return errors.New("it holds the results.json of a single run; name another, such as one inside it")
	}
	errs := []error{report.CheckGridFolder(dir)}
	var outdated []string
	for _, path := range recordPaths(dir) {
		other, err := readRecord(path)
		errs = append(errs, err)
		if other.Build != f.record.Build || other.Plan.differenceFrom(f.record.Plan) != "" {
			outdated = append(outdated, path)
		}
	}
	for _, cell := range f.record.Plan.Share(f.record.Shard) {
		if info, err := os.Lstat(f.Path(cell)); err == nil && !info.IsDir() {
			errs = append(errs, fmt.Errorf("its %s is a file or a symbolic link, where plumbline needs a folder", cell.Name))
		} else if _, err := f.record.column(cell); err != nil {
			errs = append(errs, fmt.Errorf("%w; remove %s to run that cell again", err, f.Path(cell)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, check := range checks {
		if err := check(f); err != nil {
			return err
		}
	}
	for _, path := range outdated {
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return writeJSON(f.record.path, f.record)
}

// Path returns a cell's own artifacts folder.
func (f *Folder) Path(cell Cell) string { return f.record.cellFolder(cell) }

// Outcome returns what the folder holds of a cell, for this plan and this build.
func (f *Folder) Outcome(cell Cell) report.Column {
	column, _ := f.record.column(cell) // the column says that it is damaged
	return column
}

// Forget makes a cell's results count for nothing.
func (f *Folder) Forget(cell Cell) error {
	if err := os.Remove(filepath.Join(f.Path(cell), receiptFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Finish notes how a cell's run ended.
func (f *Folder) Finish(cell Cell, run results.Run, broken error) error {
	proof := receipt{SchemaVersion: schemaVersion, Test: cell.digest(), Build: f.record.Build, Started: run.Started, Attempts: len(run.Specs)}
	if broken != nil {
		proof.Broken = broken.Error()
	}
	if err := os.MkdirAll(f.Path(cell), 0o755); err != nil {
		return err
	}
	return writeJSON(filepath.Join(f.Path(cell), receiptFile), proof)
}

// Publish writes the grid of the shards in the folder, as they stand.
func (f *Folder) Publish() error {
	dir := filepath.Dir(f.record.path)
	merged, err := Merge(Sources{Records: recordPaths(dir)})
	if err != nil {
		return err
	}
	return merged.Write(dir)
}

// Close lets another shard take the folder.
func (f *Folder) Close() { _ = f.lock.Close() }
