package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const stdinName = "stdin"

// File is ready for a parser: it is UTF-8 with plain newlines, and has the values that were set.
type File struct{ Name, Content string }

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

// Load reads a file, or Stdin for "-", and counts it towards the limits.
func (r *Reader) Load(name string) (File, error) {
	if name == "-" {
		return r.LoadFrom(stdinName, r.Stdin)
	}
	opened, err := os.Open(name)
	if err != nil {
		return File{}, fileError(name, err)
	}
	defer opened.Close()
	return r.LoadFrom(name, opened)
}

// LoadFrom is Load for content that is not in a file.
func (r *Reader) LoadFrom(name string, from io.Reader) (File, error) {
	content, err := r.readText(from)
	if err == nil {
		content, err = r.substitute(content)
	}
	if err == nil {
		err = r.used.countEntries(content)
	}
	if err != nil {
		return File{}, fileError(name, err)
	}
	return File{name, content}, nil
}

// Files that were joined by cat have a byte-order mark at each seam.
var plainLines = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "")

func (r *Reader) readText(from io.Reader) (string, error) {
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
