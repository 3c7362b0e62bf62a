package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
)

// ExportLogs copies every component's log and the audit log into dest.
func (c *Cluster) ExportLogs(ctx context.Context, dest string) error {
	if c.running == nil {
		return c.notRunning()
	}
	paths, err := c.running.GatherLogs(ctx)
	errs := []error{err, os.MkdirAll(dest, 0o755)}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		errs = append(errs, err, os.WriteFile(filepath.Join(dest, filepath.Base(path)), content, 0o644))
	}
	return errors.Join(errs...)
}

// LoadImage gives the real node an image that Docker has.
func (c *Cluster) LoadImage(ctx context.Context, image string, args ...string) error {
	dir, err := os.MkdirTemp("", "plumbline-image-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	archive := filepath.Join(dir, "image.tar")
	if _, err := docker.Run(ctx, "save", "--output="+archive, "--", image); err != nil {
		return err
	}
	return c.LoadImageArchive(ctx, archive, args...)
}

// LoadImageArchive gives the real node the images in a file.
func (c *Cluster) LoadImageArchive(_ context.Context, archive string, args ...string) error {
	if len(args) > 0 {
		return fmt.Errorf("loading an image takes no arguments, but got %q", args)
	}
	if c.running == nil {
		return c.notRunning()
	}
	return c.running.LoadImages(archive)
}
