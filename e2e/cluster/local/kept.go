package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	"k8s.io/client-go/rest"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const keptFile = "local.json"

// kept is what another program needs to start Karpenter as this one would.
type kept struct {
	Binaries                   build.Binaries
	Env                        []string
	APIServer                  string
	Metrics, Health, Simulator port
	// KarpenterPID is 0 if it was not running.
	KarpenterPID int
}

// Keep leaves the cluster running after this program has ended, until `plumbline down`.
func (c *Cluster) Keep() error {
	if c.dir == nil {
		return c.notRunning()
	}
	if c.proxy != nil {
		return fmt.Errorf("cluster %s cannot be kept, as its proxy ends with this program", c.name)
	}
	if err := c.keepProcesses(nil); err != nil {
		return err
	}
	c.releaseClock()
	c.ports.release()
	c.dir.Unlock()
	c.dir, c.ports, c.admin, c.cloud = nil, nil, nil, nil
	return nil
}

// keepProcesses lets the supervisor's processes outlive this program, beside those that an earlier one left.
func (c *Cluster) keepProcesses(earlier []int) error {
	pids := c.supervisor.pids()
	state := kept{c.binaries, c.env, c.admin.Host, c.ports.metrics, c.ports.health, c.ports.simulator, pids[karpenter]}
	if err := errors.Join(c.dir.Store(keptFile, state), c.dir.Keep(append(lo.Values(pids), earlier...))); err != nil {
		return err
	}
	return c.supervisor.group.Release()
}

// RestartKept is how `plumbline up --restart` gives the Karpenter of a kept cluster other settings.
func RestartKept(ctx context.Context, dir *clusterdir.Dir, p provider.Provider, settings map[string]string) error {
	state, err := text.ReadJSON[kept](dir.Path(keptFile))
	if err != nil {
		return err
	}
	if err := dir.Kill(ctx, state.KarpenterPID); err != nil {
		return fmt.Errorf("stopping Karpenter: %w", err)
	}
	c := &Cluster{
		dir: dir, provider: p, binaries: state.Binaries, env: state.Env, admin: &rest.Config{Host: state.APIServer},
		ports: &ports{metrics: state.Metrics, health: state.Health, simulator: state.Simulator},
	}
	if c.supervisor, err = newSupervisor(dir.Path("."), c.env, c.logOf); err != nil {
		return err
	}
	defer c.supervisor.group.Kill()
	if err := c.StartKarpenter(ctx, settings); err != nil {
		return err
	}
	return c.keepProcesses(dir.PIDs())
}
