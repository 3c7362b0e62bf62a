package local

import (
	"context"
	"os"
	"path/filepath"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
)

// ExportLogs copies every component's log and the audit log into dest.
func (c *Cluster) ExportLogs(_ context.Context, dest string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	return os.CopyFS(dest, os.DirFS(c.dir.Path(logsDir)))
}

// GatherLogs returns the paths of the components' logs, each named after its component, and the audit log's.
func (c *Cluster) GatherLogs(context.Context) ([]string, error) {
	if c.dir == nil {
		return nil, c.notRunning()
	}
	return lo.Map(cluster.LogNames(c.provider), func(name string, _ int) string { return c.dir.Path(filepath.Join(logsDir, name)) }), nil
}

// AuditLog returns the path of the API server's audit log, or "" while the cluster is not running.
func (c *Cluster) AuditLog() string {
	if c.dir == nil {
		return ""
	}
	return c.logOf("audit")
}

func (c *Cluster) logOf(component string) string {
	return c.dir.Path(filepath.Join(logsDir, component+".log"))
}
