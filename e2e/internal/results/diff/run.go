package diff

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
)

// run is one artifacts folder.
type run struct {
	results.Run
	dir, name string
	// specs has the attempts at each spec.
	specs map[string]attempts
	// crds is nil if the folder has no record of them.
	crds *results.CRDs
	// everSeen has what any attempt saw, also at a spec that the other run left out.
	everSeen map[fact]bool
}

type attempt struct {
	results.Result
	// seen is nil if there is no history, or if it is that of an upgrade, in which two releases had a hand.
	seen    observations
	upgrade bool
}

type attempts []*attempt

func (as attempts) with(statuses ...results.Status) attempts {
	return slices.DeleteFunc(slices.Clone(as), func(a *attempt) bool { return !slices.Contains(statuses, a.Status) })
}

// judged returns the attempts that reached a verdict on Karpenter.
func (as attempts) judged() attempts {
	return as.with(results.Passed, results.Failed, results.KnownIssue)
}

func openRun(dir string) (*run, error) {
	if info, err := os.Stat(dir); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder; name the one that holds results.json", dir)
	}
	stored, err := results.ReadValid(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if cell := firstRunBelow(dir); cell != "" {
			return nil, fmt.Errorf("%s is not the folder of one run; name a run or a cell of a matrix below it, such as %s", dir, cell)
		}
	}
	if err != nil {
		return nil, err
	}
	r := &run{Run: stored, dir: dir, specs: map[string]attempts{}, everSeen: map[fact]bool{}}
	for _, result := range stored.Specs {
		r.specs[result.ID] = append(r.specs[result.ID], &attempt{Result: result})
	}
	if crds, err := results.ReadCRDs(dir); err == nil {
		r.crds = &crds
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return r, nil
}

// firstRunBelow looks two levels down, as far as the cells of shards that were put side by side.
func firstRunBelow(dir string) string {
	for _, pattern := range []string{"*/results.json", "*/*/results.json"} {
		if found, _ := fs.Glob(os.DirFS(dir), pattern); len(found) > 0 {
			return filepath.Join(dir, filepath.Dir(found[0]))
		}
	}
	return ""
}

func (r *run) side() Side {
	_, core := r.Cores()
	return Side{Name: r.name, Folder: r.dir, Karpenter: r.Karpenter, Kubernetes: r.Kubernetes, Cluster: r.Cluster, Provider: r.Provider, Core: core, Mutant: r.Mutant}
}

// readHistories holds one history at a time, and keeps only what was seen in it.
func (r *run) readHistories(ctx context.Context) error {
	root, err := os.OpenRoot(r.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, id := range sortedKeys(r.specs) {
		for _, a := range r.specs[id].judged() {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := r.readHistory(root, a); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%s: %w", filepath.Join(r.dir, a.Folder, report.HistoryFile), err)
			}
		}
	}
	return nil
}

func (r *run) readHistory(root *os.Root, a *attempt) error {
	h, err := report.HistoryOf(a.Result, root)
	if err != nil {
		return err
	}
	if a.upgrade = h.UpgradedFrom != "" || a.UpgradedTo != (results.Versions{}); a.upgrade {
		return nil
	}
	a.seen, err = observe(h)
	for f := range a.seen {
		r.everSeen[f] = true
	}
	return err
}
