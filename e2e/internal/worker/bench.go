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

	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/capability"
	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/health"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/site"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const karpenterLogFile = "karpenter.log"

// bench is a worker's cluster: booted when first needed, reset between specs, and replaced if it breaks.
type bench struct {
	site    *site.Site
	cluster site.Cluster
	// last is the attempt whose objects are still in the cluster.
	last *attempt.Attempt
	// logged is how much of each log belongs to earlier attempts.
	logged map[string]int64
}

func (b *bench) begin(ctx context.Context, spec catalog.Spec, progress func(string)) (_ *attempt.Attempt, err error) {
	// An upgrade starts on other releases than the specs before and after it, and cannot be undone whole.
	if capability.Upgrades(spec.Needs) || b.last != nil && capability.Upgrades(b.last.Needs) {
		if err := b.destroy(); err != nil {
			return nil, err
		}
	}
	if b.last != nil {
		// A crash as Karpenter restarts is left for the next attempt to find.
		if err := attempt.Diagnose(b.cluster, b.last.Terms.Reset(ctx, b.last)); err != nil && !health.IsCrash(err) {
			if ctx.Err() != nil || errors.Is(err, attempt.ErrKarpenterDown) {
				return nil, err
			}
			progress("replacing the cluster, which could not be reset: " + text.Line(err.Error(), 200))
			if err := b.destroy(); err != nil {
				return nil, err
			}
		}
	}
	if b.cluster == nil {
		if b.site.Existing == nil {
			progress("starting a cluster")
		}
		if b.cluster, err = b.site.Open(ctx, "run-"+rand.String(6), spec.Needs...); err != nil {
			return nil, err
		}
		b.logged = map[string]int64{}
	}
	config := spec.AttemptConfig(b.site.Release(), b.site.Lacks)
	config.Origin, config.Target = b.site.Versions(spec.Needs)
	config.WaitLimit, config.OlderRelease = b.site.WaitLimit, b.site.OlderRelease()
	if b.last, err = attempt.Begin(ctx, b.cluster, config); err != nil {
		return nil, err
	}
	b.last.KarpenterLog = b.karpenterLog
	return b.last, nil
}

func (b *bench) karpenterLog(ctx context.Context) ([]byte, error) {
	paths, err := b.cluster.GatherLogs(ctx)
	if err != nil {
		return nil, err
	}
	return b.unsavedKarpenterLog(paths)
}

func (b *bench) unsavedKarpenterLog(paths []string) ([]byte, error) {
	i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == karpenterLogFile })
	if i < 0 {
		return nil, errors.New("the cluster gives no log of Karpenter")
	}
	log, err := os.ReadFile(paths[i])
	return log[min(b.logged[paths[i]], int64(len(log))):], err
}

// saveLogs copies what each log has gained since the last call. It returns Karpenter's even from a full disk, as a verdict may rest on it.
func (b *bench) saveLogs(evidence report.Evidence) (karpenterLog []byte, _ error) {
	if b.cluster == nil {
		return nil, nil
	}
	paths, err := b.cluster.GatherLogs(context.Background())
	errs := []error{err}
	karpenterLog, _ = b.unsavedKarpenterLog(paths) // its copy reports what is wrong
	for _, path := range paths {
		b.logged[path], err = copyFrom(path, b.logged[path], evidence)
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
func (b *bench) keep() (string, error) {
	kubeconfig := b.cluster.GetKubeconfig()
	if err := b.cluster.Keep(); err != nil {
		return "", err
	}
	b.cluster, b.last = nil, nil
	return kubeconfig, nil
}

func (b *bench) destroy() error {
	cluster := b.cluster
	b.cluster, b.last = nil, nil
	if cluster == nil {
		return nil
	}
	return cluster.Destroy(context.Background())
}
