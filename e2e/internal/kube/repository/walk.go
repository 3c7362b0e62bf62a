package repository

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// listing is what a folder holds.
type listing struct {
	files []string
	// kustomizations and charts are folders.
	kustomizations, charts []string
}

func (r *reader) list(root string) (found listing, _ error) {
	ignored := ignoredAbove(root)
	// The separator has the walk follow a root that is a link.
	root += string(filepath.Separator)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		reason := ""
		switch {
		case err != nil && name == root:
			return &manifest.Error{Position: manifest.Position{File: name}, Cause: err}
		case err != nil:
			r.input.Broken = append(r.input.Broken, &manifest.Error{Position: manifest.Position{File: name}, Cause: err})
			return nil //nolint:nilerr // it is reported, and the rest is still read
		case name == root:
		case strings.HasPrefix(entry.Name(), ".") && entry.IsDir():
			return fs.SkipDir
		case strings.HasPrefix(entry.Name(), "."), !entry.IsDir() && entry.Type() != fs.ModeSymlink && !mayHoldObjects(name):
			return nil
		case entry.Name() == "node_modules":
			reason = "it holds a program's dependencies"
		case matches(r.excluded, name, entry.IsDir()):
			reason = "it is excluded"
		case matches(ignored, name, entry.IsDir()):
			reason = "a .gitignore names it"
		case (entry.Name() == "templates" || entry.Name() == "charts") && entry.IsDir() && slices.Contains(found.charts, filepath.Dir(name)):
			return fs.SkipDir
		}
		switch {
		case reason != "" && entry.IsDir():
			r.skip(name, reason)
			return fs.SkipDir
		case reason != "":
			r.skip(name, reason)
		case entry.IsDir():
			ignored = append(ignored, ignoredIn(name)...)
			if isRegular(filepath.Join(name, chartFile)) {
				found.charts = append(found.charts, filepath.Clean(name))
			}
		default:
			r.listFile(&found, name)
		}
		return nil
	})
	return found, err
}

func (r *reader) listFile(found *listing, name string) {
	switch target, err := os.Stat(name); {
	case err == nil && target.IsDir():
		r.skip(name, "a link to a folder is not followed")
	case !mayHoldObjects(name):
	case !isRegular(name):
		r.skip(name, "not a regular file")
	case isKustomization(name):
		found.kustomizations = append(found.kustomizations, filepath.Dir(name))
	default:
		found.files = append(found.files, name)
	}
}

func isRegular(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// ignoredAbove returns the patterns of the folders up to the top of the Git checkout, unless they hide the very folder that was asked for.
func ignoredAbove(root string) (patterns []gitignore.Pattern) {
	for dir := absolute(root); dir != filepath.Dir(dir); {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			if matches(patterns, filepath.Join(root, "any"), true) {
				return nil
			}
			return patterns
		}
		dir = filepath.Dir(dir)
		patterns = append(ignoredIn(dir), patterns...)
	}
	return nil
}

func ignoredIn(dir string) []gitignore.Pattern {
	name := filepath.Join(dir, ".gitignore")
	if !isRegular(name) {
		return nil
	}
	content, _ := text.ReadFile(name) // Git passes over one that it cannot read
	return patternsOf(strings.Split(strings.ReplaceAll(string(content), "\r", ""), "\n"), dir)
}

func patternsOf(lines []string, dir string) (patterns []gitignore.Pattern) {
	for _, line := range lines {
		if strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#") {
			continue
		}
		if rest, relative := strings.CutPrefix(line, "./"); relative {
			line = "/" + rest
		}
		patterns = append(patterns, gitignore.ParsePattern(line, steps(dir)))
	}
	return patterns
}

func matches(patterns []gitignore.Pattern, name string, isDir bool) bool {
	return len(patterns) > 0 && gitignore.NewMatcher(patterns).Match(steps(name), isDir)
}

// Matches reports whether a pattern, as in a .gitignore in dir, names a file.
func Matches(pattern, dir, name string) bool {
	return matches(patternsOf([]string{pattern}, dir), name, false)
}

func steps(name string) []string {
	return strings.FieldsFunc(absolute(name), func(r rune) bool { return r == filepath.Separator })
}

func absolute(name string) string {
	if whole, err := filepath.Abs(name); err == nil {
		return whole
	}
	return name
}
