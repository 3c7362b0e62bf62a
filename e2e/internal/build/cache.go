package build

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/plumbline/plumbline/e2e/internal/build/marker"
)

const (
	lockPollInterval = 250 * time.Millisecond
	finishedDir      = "bin"
	unfinishedDir    = "build"
)

// cache holds one folder of finished files for each recipe, under bin/. Builds happen under
// build/ and are renamed into place, so a build that is cut short leaves nothing that looks finished.
type cache struct {
	dir      string
	progress io.Writer
}

func openCache(progress io.Writer) (cache, error) {
	dir, err := CacheDir()
	return cache{dir: dir, progress: progress}, err
}

func (c cache) entry(r recipe) string { return filepath.Join(c.dir, finishedDir, r.key()) }

func (c cache) has(r recipe) bool { return r.builtIn(c.entry(r)) }

// ensure returns the folder with what the recipe makes.
func (c cache) ensure(ctx context.Context, r recipe) (_ string, err error) {
	if c.has(r) {
		return c.entry(r), nil
	}
	parts := make([]string, len(r.parts))
	for i, part := range r.parts {
		if parts[i], err = c.ensure(ctx, part); err != nil {
			return "", err
		}
	}
	if err := c.fill(ctx, r, parts); err != nil {
		return "", fmt.Errorf("building %s: %w", r, err)
	}
	return c.entry(r), nil
}

func (c cache) fill(ctx context.Context, r recipe, parts []string) error {
	entry, unfinished := c.entry(r), filepath.Join(c.dir, unfinishedDir, r.key())
	if err := errors.Join(os.MkdirAll(filepath.Dir(unfinished), 0o755), os.MkdirAll(filepath.Dir(entry), 0o755)); err != nil {
		return err
	}
	if err := marker.Mkdir(unfinished); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	work, lock := filepath.Join(unfinished, "work"), flock.New(filepath.Join(unfinished, "lock"))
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
	if err := errors.Join(os.RemoveAll(work), marker.Remove(entry)); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	started := time.Now()
	fmt.Fprintf(c.progress, "building %s, once: up to about %d min on 2 cores\n", r, max(r.coldMinutes, 1))
	output, err := build(ctx, r, work, parts, c.progress)
	if err != nil {
		return err
	}
	if err := marker.Rename(output, entry); err != nil {
		return err
	}
	fmt.Fprintf(c.progress, "built %s in %s\n", r, time.Since(started).Round(time.Second))
	return nil
}
