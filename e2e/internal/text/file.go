package text

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is far beyond any file of settings, and little enough to parse.
const maxFileBytes = 4 << 20

// Decode reads text that an editor or PowerShell saved: UTF-8, or what its byte-order mark says. Anything else is an error.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(encoding.UTF8Validator))
}

// ReadFile returns the text of a user's small file, which may be a pipe. One with no end, such as /dev/zero, is an error.
func ReadFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(Decode(file), maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	return content, nil
}

// WriteFile replaces a file in one step, so that no reader sees a part of it.
func WriteFile(path string, content []byte) error {
	return renameio.WriteFile(path, content, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}
