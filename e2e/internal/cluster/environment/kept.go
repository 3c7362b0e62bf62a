package environment

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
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

// Advance lets time pass in the cluster, and returns the time that it then has.
func (k *Kept) Advance(ctx context.Context, by time.Duration) (now time.Time, _ error) {
	if !k.VirtualClock {
		return now, usererr.BadInput(errors.New("the cluster has the real clock; start one with `plumbline up --clock virtual`"))
	}
	// Each log but the audit log is a component's.
	pids, components := k.dir.PIDs(), len(k.LogNames())-1
	if len(pids) != components {
		return now, fmt.Errorf("only %d of the cluster's %d components still run; their logs are in %s", len(pids), components, k.dir.Path(clusterdir.LogsDir))
	}
	shared, err := clock.Open(k.dir.Path(clock.File))
	if err != nil {
		return now, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop, err := shared.Drive(clock.Cluster{PIDs: func() []int { return pids }, AuditLog: k.dir.Path(filepath.Join(clusterdir.LogsDir, cluster.AuditLog)), Trouble: cancel})
	if err != nil {
		return now, err
	}
	defer stop()
	err = shared.Sleep(ctx, by)
	return shared.Now(), err
}
