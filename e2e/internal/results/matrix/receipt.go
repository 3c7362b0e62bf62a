package matrix

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const receiptFile = "cell.json"

// receipt is written into a cell's folder when its run has ended, and removed before the next begins. Results without one count for nothing.
type receipt struct {
	SchemaVersion int `json:"schemaVersion"`
	// Test and Build are digests of what was run, and of what ran it.
	Test  string `json:"test"`
	Build string `json:"build"`
	// Started and Attempts tell the run's results from any that have replaced them. There are no attempts if it could not start.
	Started  time.Time `json:"started,omitzero"`
	Attempts int       `json:"attempts"`
	Broken   string    `json:"broken,omitempty"`
}

func readReceipt(folder string) (receipt, error) {
	path := filepath.Join(folder, receiptFile)
	r, err := text.ReadJSON[receipt](path)
	if err != nil {
		return r, err
	}
	if err := checkSchema(r.SchemaVersion); err != nil {
		return r, fmt.Errorf("%s: %w", path, err)
	}
	if r.Test == "" || r.Build == "" {
		return r, fmt.Errorf("%s: the field test or build is missing or empty", path)
	}
	return r, nil
}

// missing is the column of a cell that has no outcome.
func (c Cell) missing(why string) report.Column {
	return report.Column{Selection: c.Selection, Planned: c.Specs, Missing: why, Run: results.Run{
		Karpenter: c.Karpenter, Kubernetes: c.Kubernetes, UpgradeFrom: c.UpgradeFrom, Cluster: c.Cluster, Provider: c.Provider,
		Clock:       results.ClockOf(c.VirtualClock),
		Unsupported: release.Unsupported(cmp.Or(providers.Named(c.Provider).Product().KnownCore(c.Karpenter), c.Karpenter), c.Kubernetes),
	}}
}

// column returns what has become of one of the shard's cells. With an error, which is a malformed file, it is missing.
func (r Record) column(cell Cell) (report.Column, error) {
	const damaged = "its folder is damaged"
	folder := r.cellFolder(cell)
	proof, err := readReceipt(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cell.missing("it has not finished"), nil
	case err != nil:
		return cell.missing(damaged), err
	case proof.Test != cell.digest():
		return cell.missing("its results are of other specs, flags or sources"), nil
	case proof.Build != r.Build:
		return cell.missing("its results are from another build of plumbline"), nil
	}
	column := cell.missing("")
	column.Broken = proof.Broken
	if proof.Attempts == 0 && proof.Broken != "" {
		return column, nil
	}
	run, err := results.ReadValid(folder)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return cell.missing("its results.json is gone"), nil
	case err != nil:
		return cell.missing(damaged), err
	case !run.Started.Equal(proof.Started) || len(run.Specs) != proof.Attempts:
		return cell.missing("its results have been replaced"), nil
	}
	column.Run, column.Folder = run, folder
	return column, nil
}
