package toolchain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

const lockPollInterval = 250 * time.Millisecond

// cache holds one folder of finished programs for each recipe, under bin/. Builds happen under
// build/ and are renamed into place, so a build that is cut short leaves nothing that looks finished.
type cache struct {
	dir      string
	progress io.Writer
}

// ensure returns the folder with the recipe's programs.
func (c cache) ensure(ctx context.Context, r recipe) (string, error) {
	entry := filepath.Join(c.dir, "bin", r.key())
	if r.builtIn(entry) {
		return entry, nil
	}
	if err := c.fill(ctx, r, entry); err != nil {
		return "", fmt.Errorf("building %s: %w", r, err)
	}
	return entry, nil
}

func (c cache) fill(ctx context.Context, r recipe, entry string) error {
	work := filepath.Join(c.dir, "build", r.key())
	if err := errors.Join(os.MkdirAll(filepath.Dir(work), 0o755), os.MkdirAll(filepath.Dir(entry), 0o755)); err != nil {
		return err
	}
	lock := flock.New(work + ".lock")
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		fmt.Fprintf(c.progress, "waiting for another plumbline to finish building %s\n", r)
		if _, err := lock.TryLockContext(ctx, lockPollInterval); err != nil {
			return errors.Join(context.Cause(ctx), err)
		}
	}
	if r.builtIn(entry) {
		return nil
	}

	// What an earlier build left goes first; what this one leaves goes at the end.
	if err := errors.Join(os.RemoveAll(work), os.RemoveAll(entry)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	started := time.Now()
	fmt.Fprintf(c.progress, "building %s, once: up to about %d min on 2 cores\n", r, r.coldMinutes)
	output, err := build(ctx, r, work, c.progress)
	if err != nil {
		return err
	}
	if err := os.Rename(output, entry); err != nil {
		return err
	}
	fmt.Fprintf(c.progress, "built %s in %s\n", r, time.Since(started).Round(time.Second))
	return nil
}

func (r recipe) builtIn(dir string) bool {
	for name := range r.programs {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			return false
		}
	}
	return true
}
