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
		if err := attempt.Diagnose(b.cluster, b.last.Terms.Reset(ctx, b.last)); err != nil {
			if ctx.Err() != nil {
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
	brief := spec.Brief(b.site.Release(), b.site.Lacks)
	brief.Origin, brief.Target = b.site.Versions(spec.Needs)
	brief.WaitLimit, brief.OlderRelease = b.site.WaitLimit, b.site.OlderRelease()
	if b.last, err = attempt.Begin(ctx, b.cluster, brief); err != nil {
		return nil, attempt.Diagnose(b.cluster, err)
	}
	b.last.KarpenterLog = b.karpenterLog
	return b.last, nil
}

func (b *bench) karpenterLog(ctx context.Context) ([]byte, error) {
	paths, err := b.cluster.GatherLogs(ctx)
	i := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == karpenterLogFile })
	if err != nil || i < 0 {
		return nil, cmp.Or(err, errors.New("the cluster gives no log of Karpenter"))
	}
	log, err := os.ReadFile(paths[i])
	return log[min(b.logged[paths[i]], int64(len(log))):], err
}

// saveLogs copies into dir what each log has gained since the last call.
func (b *bench) saveLogs(dir string) error {
	if b.cluster == nil {
		return nil
	}
	paths, err := b.cluster.GatherLogs(context.Background())
	errs := []error{err}
	for _, path := range paths {
		copied, err := copyFrom(path, b.logged[path], filepath.Join(dir, filepath.Base(path)))
		b.logged[path] += copied
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func copyFrom(path string, offset int64, dest string) (int64, error) {
	source, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer source.Close()
	if _, err := source.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	target, err := os.Create(dest)
	if err != nil {
		return 0, err
	}
	copied, err := io.Copy(target, source)
	return copied, errors.Join(err, target.Close())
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
