package environment

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

const keptFile = "environment.json"

// Kept is a cluster that `plumbline up` left running. No other plumbline can use or end it until it is closed.
type Kept struct {
	*Environment
	dir *clusterdir.Dir
}

// Keep leaves a cluster of this environment running, so that [Reopen] finds it by the name that it was opened with.
func (e *Environment) Keep(c cluster.Cluster, name string) error {
	if err := c.Keep(); err != nil {
		return err
	}
	dir, err := clusterdir.Reopen(name)
	if err != nil {
		return err
	}
	defer dir.Unlock()
	return dir.Store(keptFile, e)
}

// Reopen finds a kept cluster.
func Reopen(name string) (*Kept, error) {
	dir, err := clusterdir.Reopen(name)
	if err != nil {
		return nil, err
	}
	env, err := text.ReadJSON[Environment](dir.Path(keptFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = usererr.BadInput(fmt.Errorf("the cluster %s was not started by this release's `plumbline up`", name))
	}
	if err != nil {
		dir.Unlock()
		return nil, err
	}
	return &Kept{&env, dir}, nil
}

// Close leaves the cluster running.
func (k *Kept) Close() { k.dir.Unlock() }

// RestartKarpenter replaces the controller, if one runs, by one with these settings and no others.
func (k *Kept) RestartKarpenter(ctx context.Context, settings map[string]string) error {
	return k.Driver.restartKept(ctx, k.Environment, k.dir, settings)
}

// Advance lets time pass in the cluster, and returns how far its clock is then ahead of the machine's.
func (k *Kept) Advance(ctx context.Context, by time.Duration) (time.Duration, error) {
	if !k.VirtualClock {
		return 0, usererr.BadInput(errors.New("the cluster has the real clock; start one with `plumbline up --clock virtual`"))
	}
	// Each log but the audit log is a component's.
	pids, components := k.dir.PIDs(), len(k.LogNames())-1
	if len(pids) != components {
		return 0, fmt.Errorf("only %d of the cluster's %d components still run; their logs are in %s", len(pids), components, k.dir.Path(clusterdir.LogsDir))
	}
	shared, err := clock.Open(k.dir.Path(clock.File))
	if err != nil {
		return 0, err
	}
	defer shared.Close()
	audit, err := os.Open(filepath.Join(k.dir.Path(clusterdir.LogsDir), cluster.AuditLog))
	if err != nil {
		return 0, err
	}
	defer audit.Close()
	if _, err := audit.Seek(0, io.SeekEnd); err != nil {
		return 0, err
	}
	err = shared.Advance(ctx, by, pids, func() bool {
		fresh, err := io.ReadAll(audit)
		return err != nil || auditedWrite.Match(fresh)
	})
	return shared.Ahead(), err
}

// auditedWrite finds any write but one to a lease or an event, which the audit log leaves out. Only the length of a step depends on it.
var auditedWrite = regexp.MustCompile(`"verb":"(create|update|patch|delete)`)
