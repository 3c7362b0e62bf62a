package build

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"
)

const (
	downloadTimeout = 30 * time.Minute
	maxChecksumFile = 1 << 20
)

// downloadVerified saves a file, and fails unless it has the SHA-256 that is published for it.
func downloadVerified(ctx context.Context, url, checksumsURL, dest string, progress io.Writer) error {
	var checksums []byte
	err := get(ctx, checksumsURL, func(body io.Reader) (err error) {
		checksums, err = io.ReadAll(io.LimitReader(body, maxChecksumFile))
		return err
	})
	if err != nil {
		return err
	}
	name := path.Base(url)
	want := checksumOf(name, string(checksums))
	if want == "" {
		return fmt.Errorf("%s has no checksum for %s", path.Base(checksumsURL), name)
	}
	fmt.Fprintln(progress, "  downloading", name)
	digest := sha256.New()
	if err := get(ctx, url, func(body io.Reader) error { return writeProgram(dest, io.TeeReader(body, digest)) }); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != want {
		return fmt.Errorf("%s has the SHA-256 %s, but %s is published for it", name, got, want)
	}
	return nil
}

// checksumOf reads sha256sum's format, or a checksum that stands alone.
func checksumOf(name, checksums string) string {
	for line := range strings.Lines(checksums) {
		fields := strings.Fields(line)
		alone, named := len(fields) == 1, len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == name
		if (alone || named) && len(fields[0]) == 2*sha256.Size {
			return strings.ToLower(fields[0])
		}
	}
	return ""
}

func get(ctx context.Context, url string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", request.URL.Redacted(), response.Status)
	}
	if err := read(response.Body); err != nil {
		return fmt.Errorf("downloading %s: %w", request.URL.Redacted(), err)
	}
	return nil
}
