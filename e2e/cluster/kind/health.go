package kind

import (
	"context"
	"errors"
	"fmt"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/kube/leader"
)

// The ports on the node at which components answer. The first two are Kubernetes' own defaults.
const (
	controllerManagerPort = "10257"
	schedulerPort         = "10259"
	kwokPort              = "10247"
)

// HealthChecks reach the components through the API server's proxy.
func (c *Cluster) HealthChecks() []health.Check {
	if c.dir == nil {
		return nil
	}
	return append(c.platformChecks(), health.Check{Component: karpenter, Ask: c.karpenterIsHealthy})
}

func (c *Cluster) karpenterIsHealthy(ctx context.Context) error {
	pod := c.karpenterPod.Load()
	if pod == nil {
		return errors.New("it has no pod")
	}
	_, err := c.leader.Get(ctx, pod, leader.HealthPort, "/healthz")
	return err
}

func (c *Cluster) awaitPlatform(ctx context.Context) error {
	for _, check := range c.platformChecks() {
		if err := kube.Poll(ctx, check.Component, readyTimeout, check.Ask); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) platformChecks() []health.Check {
	onNode := func(component, address, path string) health.Check {
		return health.Get(component, c.adminHTTP, fmt.Sprintf("%s/api/v1/nodes/%s/proxy%s", c.admin.Host, address, path))
	}
	checks := append(health.APIChecks(c.adminHTTP, c.admin),
		onNode("kubelet", c.node, "/healthz/ping"),
		// The kubelet has to ask its runtime for these.
		onNode("containerd", c.node, "/runningpods/"),
		onNode("kube-controller-manager", "https:"+c.node+":"+controllerManagerPort, "/healthz"),
		onNode("kube-scheduler", "https:"+c.node+":"+schedulerPort, "/healthz"),
		onNode(kwok, "http:"+c.node+":"+kwokPort, "/healthz"))
	return append(checks, cluster.SimulatorChecks(c.provider, c.cloud)...)
}
