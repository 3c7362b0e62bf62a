package worker

import (
	"context"
	"errors"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// clusterManager owns a worker's cluster, which is booted when first needed, reset between specs, and replaced if it breaks.
type clusterManager struct {
	env     *environment.Environment
	cluster cluster.Cluster
	// name and opener are what the cluster was opened with.
	name   string
	opener *environment.Environment
	// last is the attempt whose objects are still in the cluster.
	last *attempt.Attempt
	logs *cluster.Logs
}

func (m *clusterManager) begin(ctx context.Context, spec catalog.Spec, progress func(string)) (_ *attempt.Attempt, err error) {
	env := lo.Ternary(spec.AnyClock, m.env, m.env.OnRealClock())
	unfit := m.cluster != nil && ((m.cluster.Clock() != nil) != env.VirtualClock || (m.cluster.Proxy() != nil) != env.HasProxy(spec.Needs))
	// An upgrade starts on other releases than the specs before and after it, and cannot be undone whole.
	if unfit || capability.Upgrades(spec.Needs) || m.last != nil && capability.Upgrades(m.last.Config.Needs) {
		if err := m.destroy(); err != nil {
			return nil, err
		}
	}
	if m.last != nil {
		// A crash as Karpenter restarts is left for the next attempt to find.
		if err := m.last.Reset(ctx); err != nil && !health.IsCrash(err) {
			if ctx.Err() != nil || errors.Is(err, cluster.ErrKarpenterDown) {
				return nil, err
			}
			progress("replacing the cluster, which could not be reset: " + text.Line(err.Error(), 200))
			if err := m.destroy(); err != nil {
				return nil, err
			}
		}
	}
	if m.cluster == nil {
		if !m.env.Shared {
			progress("starting a cluster")
		}
		m.name, m.opener = "run-"+rand.String(6), env
		if m.cluster, err = env.Open(ctx, m.name, spec.Needs...); err != nil {
			return nil, err
		}
		m.logs = cluster.LogsOf(m.cluster)
	}
	config := spec.AttemptConfig(env.Release(), env.Lacks)
	config.Releases, config.WaitLimit, config.Logs, config.Progress = m.env.Releases(spec.Needs), m.env.WaitLimit, m.logs, progress
	config.Roles = m.env.Roles(spec.Needs)
	m.last, err = attempt.Begin(ctx, m.cluster, config)
	return m.last, err
}

// saveLogs copies what each log has gained since the last call, and returns Karpenter's.
func (m *clusterManager) saveLogs(evidence report.Evidence) (karpenterLog []byte, _ error) {
	if m.cluster == nil {
		return nil, nil
	}
	return m.logs.Save(evidence.Write)
}

// coverage returns nil unless the run asks for it.
func (m *clusterManager) coverage() ([]byte, error) {
	if covered, can := m.cluster.(cluster.Covered); can && m.env.Cover {
		return covered.Coverage(context.Background())
	}
	return nil, nil
}

// keep leaves the cluster running as it is, and returns its kubeconfig. The next spec gets a new one.
func (m *clusterManager) keep() (string, error) {
	kubeconfig := m.cluster.GetKubeconfig()
	if err := m.opener.Keep(m.cluster, m.name); err != nil {
		return "", err
	}
	m.cluster, m.last = nil, nil
	return kubeconfig, nil
}

func (m *clusterManager) destroy() error {
	running := m.cluster
	m.cluster, m.last = nil, nil
	if running == nil {
		return nil
	}
	return running.Destroy(context.Background())
}
