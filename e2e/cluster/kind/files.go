package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
)

// AuditLog returns the path of the API server's audit log, or "" while the cluster is not running.
func (c *Cluster) AuditLog() string {
	if c.dir == nil {
		return ""
	}
	return c.dir.Path(sharedDir + "/" + auditLogFile)
}

// GatherLogs brings this machine's copies of the components' logs up to date, and returns their paths and the audit log's.
func (c *Cluster) GatherLogs(ctx context.Context) ([]string, error) {
	if c.dir == nil {
		return nil, c.notRunning()
	}
	paths, err := c.containers.logs.gather(ctx)
	return append(paths, c.AuditLog()), err
}

// ExportLogs copies every component's log and the audit log into dest.
func (c *Cluster) ExportLogs(ctx context.Context, dest string) error {
	paths, err := c.GatherLogs(ctx)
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
	if c.dir == nil {
		return c.notRunning()
	}
	return c.loadImages(archive)
}
