package local

import (
	"context"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
)

// HealthChecks returns a way to ask each component whether it answers, while the cluster is running.
func (c *Cluster) HealthChecks() []health.Check {
	if c.dir == nil {
		return nil
	}
	checks := slices.Concat(health.APIChecks(c.adminHTTP, c.admin), c.controllerChecks(), cluster.SimulatorChecks(c.provider, c.cloud))
	return append(checks, health.Get(karpenter, direct, c.ports.health.url("http")+"/healthz"))
}

func (c *Cluster) controllerChecks() []health.Check {
	return []health.Check{
		health.Get(controllerManager, c.adminHTTP, c.ports.controllerManager.url("https")+"/healthz"),
		health.Get(scheduler, c.adminHTTP, c.ports.scheduler.url("https")+"/healthz"),
		health.Get(kwok, direct, c.ports.kwok.url("http")+"/healthz"),
	}
}

func (c *Cluster) awaitControllers(ctx context.Context) error {
	for _, check := range c.controllerChecks() {
		if err := c.supervisor.await(ctx, check.Component, check.Ask); err != nil {
			return err
		}
	}
	return nil
}
