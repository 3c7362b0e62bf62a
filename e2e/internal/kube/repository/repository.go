// Package repository reads the manifests in files and folders as they are kept: among other files, in Kustomize overlays, and in charts.
// It writes no file, fetches nothing, and runs no plugin.
package repository

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// Source says what to read.
type Source struct {
	// Paths are files and folders. "-" is Stdin.
	Paths []string
	Stdin io.Reader
	// Values fill placeholders, by name.
	Values  map[string]string
	Exclude []Patterns
	// Kubernetes is the version that charts are rendered for.
	Kubernetes string
	Wanted     func(manifest.Object) bool
}

// Patterns are like the lines of a .gitignore in a folder.
type Patterns struct {
	Dir   string
	Lines []string
}

// Input is what was read, and what could not be.
type Input struct {
	manifest.Input
	// Broken are the files of a folder that look like manifests, and cannot be read.
	Broken []*manifest.Error
	// NotChecked is what holds Karpenter's objects, or may do so, and was not read.
	NotChecked []manifest.Omission
	// Unseen has the kinds of Karpenter's that may have more objects than were read.
	Unseen map[string]bool
	// Incomplete has the clusters of which a base or a file could not be had.
	Incomplete map[string]bool
	// Charts are those that were rendered.
	Charts []Chart
}

type reader struct {
	Source
	kept     *manifest.Reader
	input    Input
	excluded []gitignore.Pattern
	// taken has the real paths of the files that have been read, or that belong to an overlay or a chart.
	taken          map[string]bool
	kustomizations map[string]*kustomization
	resources      map[string]resource
}

// Read reads a source. A file that is named must be readable, whereas one in a folder stops nothing else. Every error is the input's fault.
func Read(source Source) (Input, error) {
	r := &reader{
		Source: source, kept: &manifest.Reader{Stdin: source.Stdin, Values: source.Values, Wanted: source.Wanted}, input: Input{Unseen: map[string]bool{}, Incomplete: map[string]bool{}},
		taken: map[string]bool{}, kustomizations: map[string]*kustomization{}, resources: map[string]resource{},
	}
	for _, patterns := range source.Exclude {
		r.excluded = append(r.excluded, patternsOf(patterns.Lines, patterns.Dir)...)
	}
	// Every named file is measured before any is parsed, so that too much input is refused at once.
	named, found := map[int]manifest.File{}, map[int]listing{}
	for i, path := range source.Paths {
		var err error
		switch info, _ := os.Stat(path); { // Load reports a path that is missing
		case path != "-" && info != nil && info.IsDir():
			found[i], err = r.list(path)
		case path != "-" && matches(r.excluded, path, false):
			r.skip(path, "it is excluded")
		case isKustomization(path):
			found[i] = listing{kustomizations: []string{filepath.Dir(path)}}
		case r.take(path):
			named[i], err = r.kept.Load(path)
		}
		if err != nil {
			return Input{}, err
		}
	}
	// Which overlays are roots, and which files are theirs, is known only once all have been opened.
	for i := range source.Paths {
		for _, dir := range found[i].kustomizations {
			r.open(dir, nil)
		}
	}
	for i := range source.Paths {
		var err error
		if file, isNamed := named[i]; isNamed {
			err = r.kept.Add(file)
		} else {
			err = r.readFolder(found[i])
		}
		if err != nil {
			return Input{}, err
		}
	}
	var err error
	r.input.Input, err = r.kept.Finish()
	return r.input, err
}

func (r *reader) readFolder(found listing) error {
	first := len(r.kept.Objects)
	for _, name := range found.files {
		if !r.take(name) {
			continue
		}
		if err := r.kept.Adopt(r.readFile(name)); err != nil {
			return err
		}
	}
	separateEnvironments(r.kept.Objects[first:])
	for _, dir := range found.kustomizations {
		if err := r.kept.Adopt(r.renderRoot(dir)); err != nil {
			return err
		}
	}
	for _, dir := range found.charts {
		if err := r.kept.Adopt(r.renderChart(dir)); err != nil {
			return err
		}
	}
	return nil
}

// take reports whether a file is new.
func (r *reader) take(name string) bool {
	resolved := realPath(name)
	isNew := !r.taken[resolved]
	r.taken[resolved] = true
	return isNew
}

// realPath is the same for a file that is reached twice. A pipe may have no target, and goes by its name.
func realPath(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil && name != "-" {
		if absolute, err := filepath.Abs(target); err == nil {
			return absolute
		}
	}
	return name
}

// scratch is for one file, whose size counts only as far as its objects are kept.
func (r *reader) scratch() *manifest.Reader {
	return &manifest.Reader{Values: r.Values, Wanted: r.Wanted}
}

// sort returns the objects that are wanted, and counts the others.
func (r *reader) sort(objects []manifest.Object) ([]manifest.Object, error) {
	wanted, leftOut, err := r.kept.Sort(objects)
	for _, omission := range leftOut {
		omission.Routine = true
		r.kept.LeftOut = append(r.kept.LeftOut, omission)
	}
	for i, object := range wanted {
		// A few vendored schemas would use up the limits.
		if object.Kind.Kind == "CustomResourceDefinition" {
			wanted[i] = object.Without("spec.versions").Without("spec.validation")
		}
	}
	return wanted, err
}

func (r *reader) skip(name, reason string) {
	r.kept.LeftOut = append(r.kept.LeftOut, manifest.Omission{Position: manifest.Position{File: name}, Reason: reason, Routine: true})
}

// pass names what is not read if it has some of Karpenter's kinds, and otherwise counts it.
func (r *reader) pass(where manifest.Position, kinds []string, reason string) {
	if len(kinds) == 0 {
		r.skip(where.File, reason)
		return
	}
	for _, kind := range kinds {
		r.input.Unseen[kind] = true
	}
	if omission := (manifest.Omission{Position: where, Object: strings.Join(kinds, ", "), Reason: reason}); !slices.Contains(r.input.NotChecked, omission) {
		r.input.NotChecked = append(r.input.NotChecked, omission)
	}
}
