package cluster

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/provider"
)

// The logs that every cluster of plumbline's own has, among others.
const (
	KarpenterLog = health.Karpenter + ".log"
	AuditLog     = "audit.log"
)

// LogNames lists the logs of a cluster that plumbline has made for a provider, with those of any further components.
func LogNames(p provider.Provider, further ...string) []string {
	components := slices.Concat(build.ControlPlanePrograms(), []string{"kwok", health.Karpenter}, further)
	if simulator := p.Source().Simulator; simulator != nil {
		components = append(components, simulator.Program)
	}
	return append(lo.Map(components, func(component string, _ int) string { return component + ".log" }), AuditLog)
}

// Logs reads what a cluster's logs have gained since they were last saved.
type Logs struct {
	cluster Cluster
	saved   map[string]int64
}

// LogsOf begins at the start of each log.
func LogsOf(c Cluster) *Logs { return &Logs{c, map[string]int64{}} }

// Karpenter returns the controller's.
func (l *Logs) Karpenter(ctx context.Context) ([]byte, error) {
	paths, err := l.cluster.GatherLogs(ctx)
	if err != nil {
		return nil, err
	}
	return l.karpenterAmong(paths)
}

func (l *Logs) karpenterAmong(paths []string) ([]byte, error) {
	path, found := lo.Find(paths, func(path string) bool { return filepath.Base(path) == KarpenterLog })
	if !found {
		return nil, errors.New("the cluster gives no log of Karpenter")
	}
	log, err := os.ReadFile(path)
	return log[min(l.saved[path], int64(len(log))):], err
}

// Save passes each log but those named to write. It returns Karpenter's even from a full disk, as a verdict may rest on it.
func (l *Logs) Save(write func(name string, content func(io.Writer) error) error, except ...string) (karpenter []byte, _ error) {
	paths, err := l.cluster.GatherLogs(context.Background())
	errs := []error{err}
	karpenter, _ = l.karpenterAmong(paths) // its copy reports what is wrong
	for _, path := range paths {
		if !slices.Contains(except, filepath.Base(path)) {
			errs = append(errs, l.save(path, write))
		}
	}
	return karpenter, cmp.Or(errs...)
}

// save moves on to the log's end even if the copy fails: none of it is the next spec's.
func (l *Logs) save(path string, write func(string, func(io.Writer) error) error) error {
	source, err := os.Open(path)
	if err != nil {
		return err
	}
	defer source.Close()
	start := l.saved[path]
	end, err := source.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	l.saved[path] = end
	return write(filepath.Base(path), func(target io.Writer) error {
		_, err := io.Copy(target, io.NewSectionReader(source, start, max(end-start, 0)))
		return err
	})
}
