package local

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// direct ignores the user's proxy settings, and keeps no connection to a Karpenter that may be restarted.
var direct = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// StartKarpenter starts the controller and waits until it is ready. Settings are its environment variables.
func (c *Cluster) StartKarpenter(ctx context.Context, settings map[string]string) error {
	if c.dir == nil {
		return c.notRunning()
	}
	if err := c.supervisor.start(filepath.Join(c.binaries.Karpenter, karpenter), c.karpenterEnv(settings)); err != nil {
		return err
	}
	if err := c.supervisor.await(ctx, karpenter, c.karpenterIsReady()); err != nil {
		return err
	}
	// Karpenter 1.0 is ready before it serves metrics.
	return c.supervisor.await(ctx, karpenter, c.ports.metrics.accepts)
}

// RefusalOf starts the controller with settings that it is expected to refuse. It returns what it logged before it exited with an error, or "" if it turned ready or exited with none.
func (c *Cluster) RefusalOf(ctx context.Context, settings map[string]string) (string, error) {
	if c.dir == nil {
		return "", c.notRunning()
	}
	logPath := c.supervisor.logOf(karpenter)
	earlier, err := os.Stat(logPath)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errReady := errors.New("it is ready")
	go func() { cancel(cmp.Or(c.supervisor.await(ctx, karpenter, c.karpenterIsReady()), errReady)) }()
	status, err := c.supervisor.runToExit(ctx, filepath.Join(c.binaries.Karpenter, karpenter), c.karpenterEnv(settings))
	if status == 0 {
		return "", lo.Ternary(errors.Is(err, errReady), nil, err)
	}
	log, err := os.ReadFile(logPath)
	if err != nil {
		return "", err
	}
	return string(log[earlier.Size():]), nil
}

func (c *Cluster) karpenterIsReady() func(context.Context) error {
	return answers(direct, c.ports.health.url("http")+"/readyz")
}

func (c *Cluster) karpenterEnv(settings map[string]string) []string {
	env := []string{"LOG_LEVEL=debug"}
	for name, value := range settings {
		if !cluster.Reserves(c.provider, name) {
			env = append(env, name+"="+value)
		}
	}
	env = append(env,
		"KUBECONFIG="+c.karpenterKubeconfig(),
		"DISABLE_LEADER_ELECTION="+strconv.FormatBool(settings[cluster.LeaderElectionSetting] != "true"), "LEADER_ELECTION_NAMESPACE="+metav1.NamespaceSystem,
		// 1.0 would serve conversion webhooks on every interface, and does not start without a namespace.
		"DISABLE_WEBHOOK=true", "SYSTEM_NAMESPACE="+metav1.NamespaceSystem,
		"METRICS_PORT="+c.ports.metrics.String(),
		"HEALTH_PROBE_PORT="+c.ports.health.String(),
		build.BindHostVariable+"="+loopback)
	config := c.provider.Config(c.admin.Host, c.ports.simulator.url("http"))
	for name, value := range lo.Assign(config.Env, config.Settings) {
		env = append(env, name+"="+value)
	}
	if c.covered() {
		env = append(env, "GOCOVERDIR="+c.dir.Path(coverageDir))
	}
	return env
}

// StopKarpenter kills the controller, if it is running.
func (c *Cluster) StopKarpenter(ctx context.Context) error {
	if c.dir == nil {
		return c.notRunning()
	}
	defer c.supervisor.stop(karpenter)
	return c.flushCoverage(ctx)
}

// KarpenterMetrics scrapes the controller's metrics, in Prometheus's text format.
func (c *Cluster) KarpenterMetrics(ctx context.Context) ([]byte, error) {
	if c.dir == nil {
		return nil, c.notRunning()
	}
	return kube.Fetch(ctx, direct, c.KarpenterMetricsURL())
}

// KarpenterMetricsURL returns the address that [Cluster.KarpenterMetrics] scrapes, or "" while the cluster is not running.
func (c *Cluster) KarpenterMetricsURL() string {
	if c.dir == nil {
		return ""
	}
	return c.ports.metrics.url("http") + "/metrics"
}
