package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/cluster/site"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const karpenterLogFile = "karpenter.log"

// clusterManager owns a worker's cluster, which is booted when first needed, reset between specs, and replaced if it breaks.
type clusterManager struct {
	site    *site.Site
	cluster site.Cluster
	// last is the attempt whose objects are still in the cluster.
	last *attempt.Attempt
	// logged is how much of each log belongs to earlier attempts.
	logged map[string]int64
}

func (m *clusterManager) begin(ctx context.Context, spec catalog.Spec, progress func(string)) (_ *attempt.Attempt, err error) {
	// An upgrade starts on other releases than the specs before and after it, and cannot be undone whole.
	if capability.Upgrades(spec.Needs) || m.last != nil && capability.Upgrades(m.last.Needs) {
		if err := m.destroy(); err != nil {
			return nil, err
		}
	}
	if m.last != nil {
		// A crash as Karpenter restarts is left for the next attempt to find.
		if err := attempt.Diagnose(m.cluster, m.last.Terms.Reset(ctx, m.last)); err != nil && !health.IsCrash(err) {
			if ctx.Err() != nil || errors.Is(err, attempt.ErrKarpenterDown) {
				return nil, err
			}
			progress("replacing the cluster, which could not be reset: " + text.Line(err.Error(), 200))
			if err := m.destroy(); err != nil {
				return nil, err
			}
		}
	}
	if m.cluster == nil {
		if m.site.Existing == nil {
			progress("starting a cluster")
		}
		if m.cluster, err = m.site.Open(ctx, "run-"+rand.String(6), spec.Needs...); err != nil {
			return nil, err
		}
		m.logged = map[string]int64{}
	}
	config := spec.AttemptConfig(m.site.Release(), m.site.Lacks)
	config.Origin, config.Target = m.site.Versions(spec.Needs)
	config.WaitLimit, config.OlderRelease = m.site.WaitLimit, m.site.OlderRelease()
	if m.last, err = attempt.Begin(ctx, m.cluster, config); err != nil {
		return nil, err
	}
	m.last.KarpenterLog = m.karpenterLog
	return m.last, nil
}

func (m *clusterManager) karpenterLog(ctx context.Context) ([]byte, error) {
	paths, err := m.cluster.GatherLogs(ctx)
	if err != nil {
		return nil, err
	}
	return m.unsavedKarpenterLog(paths)
}

func (m *clusterManager) unsavedKarpenterLog(paths []string) ([]byte, error) {
	i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == karpenterLogFile })
	if i < 0 {
		return nil, errors.New("the cluster gives no log of Karpenter")
	}
	log, err := os.ReadFile(paths[i])
	return log[min(m.logged[paths[i]], int64(len(log))):], err
}

// saveLogs copies what each log has gained since the last call. It returns Karpenter's even from a full disk, as a verdict may rest on it.
func (m *clusterManager) saveLogs(evidence report.Evidence) (karpenterLog []byte, _ error) {
	if m.cluster == nil {
		return nil, nil
	}
	paths, err := m.cluster.GatherLogs(context.Background())
	errs := []error{err}
	karpenterLog, _ = m.unsavedKarpenterLog(paths) // its copy reports what is wrong
	for _, path := range paths {
		m.logged[path], err = copyFrom(path, m.logged[path], evidence)
		errs = append(errs, err)
	}
	return karpenterLog, cmp.Or(errs...)
}

// copyFrom returns where the log ended, even if the copy failed: none of it is the next attempt's.
func copyFrom(path string, offset int64, evidence report.Evidence) (end int64, _ error) {
	source, err := os.Open(path)
	if err != nil {
		return offset, err
	}
	defer source.Close()
	if end, err = source.Seek(0, io.SeekEnd); err != nil {
		return offset, err
	}
	return end, evidence.Write(filepath.Base(path), func(target io.Writer) error {
		_, err := io.Copy(target, io.NewSectionReader(source, offset, max(end-offset, 0)))
		return err
	})
}

// keep leaves the cluster running as it is, and returns its kubeconfig. The next spec gets a new one.
func (m *clusterManager) keep() (string, error) {
	kubeconfig := m.cluster.GetKubeconfig()
	if err := m.cluster.Keep(); err != nil {
		return "", err
	}
	m.cluster, m.last = nil, nil
	return kubeconfig, nil
}

func (m *clusterManager) destroy() error {
	cluster := m.cluster
	m.cluster, m.last = nil, nil
	if cluster == nil {
		return nil
	}
	return cluster.Destroy(context.Background())
}
