package report

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Published is what became of a folder's reports.
type Published struct {
	// Files are the names of those that were written.
	Files []string
	// Damage has a line for each history that could not be read whole. The reports say the same, and show the rest.
	Damage []string
}

// Rebuild publishes the reports of a folder that no run has locked. It marks the errors that are the folder's fault as bad input.
func Rebuild(ctx context.Context, path string) (Published, error) {
	f, err := lockFolder(path)
	if err != nil {
		return Published{}, usererr.BadInput(err)
	}
	defer f.Close()
	if _, err := results.ReadValid(path); err != nil {
		return Published{}, usererr.BadInput(err)
	}
	return f.Publish(ctx)
}

// Publish writes summary.md, report.html and junit.xml, each in one step. It goes only by what the folder holds,
// and not by where or when it is, so that it gives the same bytes again.
func (f *Folder) Publish(ctx context.Context) (Published, error) {
	var published Published
	run, err := results.Read(f.Path)
	if err == nil {
		err = run.Validate()
	}
	if err != nil {
		return published, usererr.BadInput(err)
	}
	root, err := os.OpenRoot(f.Path)
	if err != nil {
		return published, err
	}
	defer root.Close()

	d := digestOf(run)
	for _, e := range d.entries {
		if err := context.Cause(ctx); err != nil {
			return published, err
		}
		if err := e.examine(root); err != nil {
			return published, err
		}
		if e.Damage != "" {
			published.Damage = append(published.Damage, e.Damage)
		}
	}
	var errs []error
	for _, file := range []struct {
		name   string
		render func() ([]byte, error)
	}{{summaryFile, func() ([]byte, error) { return d.markdown(), nil }}, {pageFile, d.page}, {junitFile, func() ([]byte, error) { return junit(run) }}} {
		content, err := file.render()
		if err == nil {
			err = f.replace(file.name, content)
		}
		if err == nil {
			published.Files = append(published.Files, file.name)
		}
		errs = append(errs, err)
	}
	return published, errors.Join(errs...)
}

// examine reads the attempt's history, and keeps only its timeline.
func (e *entry) examine(root *os.Root) (err error) {
	h, damage := HistoryOf(e.Result, root)
	if errors.Is(damage, fs.ErrNotExist) {
		return nil
	}
	if damage != nil {
		e.Damage = text.Line(path.Join(e.Folder, HistoryFile), reasonWidth) + ": " + text.Line(damage.Error(), reasonWidth) + ". "
		records := h.Records()
		if len(records) == 0 {
			e.Damage += "Nothing of it could be read."
			return nil
		}
		e.Damage += fmt.Sprintf("The timeline shows what could be read, up to %+.1fs.", records[len(records)-1].Time.Sub(h.Start).Seconds())
	}
	e.Timeline, err = packedTimeline(h, e.Failure)
	return err
}

// HistoryOf reads an attempt's history, and stays inside root whatever the result says and wherever links point.
// With an error, it returns what it could read. If there is no history, the error is [fs.ErrNotExist].
func HistoryOf(r results.Result, root *os.Root) (*history.History, error) {
	nothing := history.New(time.Time{})
	if r.Folder == "" {
		return nothing, fs.ErrNotExist
	}
	name := filepath.FromSlash(path.Join(r.Folder, HistoryFile))
	if !filepath.IsLocal(name) {
		return nothing, errors.New("it is outside the artifacts folder")
	}
	if info, err := root.Stat(name); err != nil {
		return nothing, err
	} else if !info.Mode().IsRegular() {
		return nothing, errors.New("it is not a regular file")
	}
	file, err := root.Open(name)
	if err != nil {
		return nothing, err
	}
	defer file.Close()
	return history.Read(file)
}
