package cmd

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/matrix"
)

// listedCell is an entry of `matrix --list --format json`.
type listedCell struct {
	Name string `json:"name"`
	// Shard is the value of --shard that runs this cell alone.
	Shard       string           `json:"shard"`
	Provider    string           `json:"provider"`
	Karpenter   string           `json:"karpenter"`
	Kubernetes  string           `json:"kubernetes"`
	UpgradeFrom results.Versions `json:"upgradeFrom,omitzero"`
	Cluster     string           `json:"cluster"`
	Specs       int              `json:"specs"`
	// Cache has the folders to keep, so that the cell need not build them again.
	Cache []string `json:"cache"`
}

func (w workload) list(stdout io.Writer, format string) error {
	oneEach, _ := matrix.Distribute(w.plan.Cells, len(w.plan.Cells))
	listed := make([]listedCell, len(w.cells))
	for i, cell := range w.cells {
		folders, err := cell.config.Env.CacheFolders()
		if err != nil {
			return err
		}
		alone := oneEach.Cells[slices.IndexFunc(oneEach.Cells, func(other matrix.Cell) bool { return other.Name == cell.Name })]
		listed[i] = listedCell{
			Name: cell.Name, Shard: matrix.Shard{Index: alone.Shard, Count: oneEach.Shards}.String(), Karpenter: cell.Karpenter, Kubernetes: cell.Kubernetes,
			UpgradeFrom: cell.UpgradeFrom, Provider: cell.Provider, Cluster: cell.Cluster, Specs: len(cell.Specs), Cache: folders,
		}
	}
	if format == "json" {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		return encoder.Encode(listed)
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CELL\tSPECS\tALONE WITH")
	for _, cell := range listed {
		fmt.Fprintf(table, "%s\t%d\t--shard %s\n", cell.Name, cell.Specs, cell.Shard)
	}
	return table.Flush()
}
