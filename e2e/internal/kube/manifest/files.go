package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const stdinName = "stdin"

// file is ready for a parser: it is UTF-8 with plain newlines, and has the values that were set.
type file struct{ name, content string }

func (r *reader) load() (files []file, _ error) {
	seen := map[string]bool{}
	for _, path := range r.Paths {
		names, err := r.filesIn(path)
		if err != nil {
			return nil, fileError(path, err)
		}
		for _, name := range names {
			resolved := realPath(name)
			if seen[resolved] {
				continue
			}
			seen[resolved] = true
			loaded, err := r.loadFile(name)
			if err != nil {
				return nil, fileError(loaded.name, err)
			}
			files = append(files, loaded)
		}
	}
	return files, nil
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

func fileError(name string, err error) error {
	if located, ok := errors.AsType[*Error](err); ok {
		located.File = name
		return located
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return &Error{Position{File: failed.Path}, failed.Err}
	}
	return &Error{Position{File: name}, err}
}

// filesIn takes a path that the user named whatever it is, since it may be a pipe, but from a folder only regular files.
func (r *reader) filesIn(root string) (names []string, _ error) {
	if root == "-" {
		return []string{root}, nil
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	// The separator has the walk follow a root that is a link.
	root += string(filepath.Separator)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		hidden := err == nil && strings.HasPrefix(entry.Name(), ".")
		switch {
		case err != nil || name == root:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		}
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		switch target, err := os.Stat(name); {
		case err == nil && target.IsDir():
			r.LeftOut = append(r.LeftOut, Omission{Position: Position{File: name}, Reason: "a link to a folder is not followed"})
		case !isManifest:
		case err != nil:
			return err
		case target.Mode().IsRegular():
			names = append(names, name)
		default:
			r.LeftOut = append(r.LeftOut, Omission{Position: Position{File: name}, Reason: "not a regular file"})
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = errors.New("the folder has no .yaml, .yml or .json file")
	}
	return names, err
}

func (r *reader) loadFile(name string) (loaded file, err error) {
	loaded, from := file{name: stdinName}, r.Stdin
	if name != "-" {
		loaded.name = name
		opened, err := os.Open(name)
		if err != nil {
			return loaded, err
		}
		defer opened.Close()
		from = opened
	}
	if loaded.content, err = r.readText(from); err != nil {
		return loaded, err
	}
	if loaded.content, err = r.substitute(loaded.content); err != nil {
		return loaded, err
	}
	return loaded, r.used.countEntries(loaded.content)
}

// Files that were joined by cat have a byte-order mark at each seam.
var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "")

func (r *reader) readText(from io.Reader) (string, error) {
	var decoded strings.Builder
	size, err := io.Copy(&decoded, io.LimitReader(text.Decode(from), int64(maxBytes-r.used.bytes+1)))
	r.used.bytes += int(size)
	if r.used.bytes > maxBytes {
		return "", errTooLarge
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return "", err
	}
	content := decoded.String()
	if strings.ContainsRune(content, '\r') || strings.ContainsRune(content, '\uFEFF') {
		content = plainLines.Replace(content)
	}
	const advice = "save the file as UTF-8, or as UTF-16 with a byte-order mark"
	if i := strings.IndexByte(content, 0); i >= 0 {
		return "", errorAt(text.LineAt(content, i), "this is not text; %s", advice)
	}
	if err != nil {
		return "", errorAt(text.LineAt(content, len(content)), "%w; %s", err, advice)
	}
	return content, nil
}
