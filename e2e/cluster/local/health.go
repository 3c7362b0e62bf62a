package local

import (
	"context"
	"os"

	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process"
)

// HealthChecks returns a way to ask each component whether it answers, while the cluster is running.
func (c *Cluster) HealthChecks() []health.Check {
	if c.dir == nil {
		return nil
	}
	checks := append(health.APIChecks(c.adminHTTP, c.admin), c.controllerChecks()...)
	if simulator := c.AWS(); simulator != nil {
		checks = append(checks, health.Check{Component: simulatedAWS, Ask: func(ctx context.Context) error {
			_, err := simulator.Account(ctx)
			return err
		}})
	}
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

// causeOfDeath says why a component ended that nobody here had asked to.
func causeOfDeath(component string, ended *process.Process, logPath string) error {
	if component == karpenter {
		log, _ := os.ReadFile(logPath) // without it, the status alone decides
		if crash := health.Crash(ended.ExitCode(), string(log)); crash != nil {
			return crash
		}
	}
	return ended.ExitError()
}
