package matrix

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// schemaVersion is that of a shard's record and of a cell's receipt. Fields may be added without raising it.
const schemaVersion = 1

var recordName = regexp.MustCompile(`^shard-\d+-of-\d+\.json$`)

// Record is what a shard writes before it starts. It has the whole plan, so that any one shard can name what the others owe.
type Record struct {
	SchemaVersion int `json:"schemaVersion"`
	Shard         int `json:"shard"`
	// Build is a digest of the program that runs it, and so of its specs.
	Build string `json:"build"`
	Plan  Plan   `json:"plan"`

	path string
}

func (r Record) shard() Shard { return Shard{r.Shard, r.Plan.Shards} }

func (r Record) cellFolder(cell Cell) string { return filepath.Join(filepath.Dir(r.path), cell.Name) }

func recordPaths(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir) // what cannot be listed holds no record
	for _, entry := range entries {
		if recordName.MatchString(entry.Name()) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

func readRecord(path string) (Record, error) {
	record, err := text.ReadJSON[Record](path)
	if err != nil {
		return record, err
	}
	if err := record.check(); err != nil {
		return record, fmt.Errorf("%s: %w", path, err)
	}
	record.path = path
	return record, nil
}

func checkSchema(version int) error {
	if version != schemaVersion {
		return fmt.Errorf("the field schemaVersion is not %d, so it is not plumbline's, or is from a newer one", schemaVersion)
	}
	return nil
}

func (r Record) check() error {
	switch err := checkSchema(r.SchemaVersion); {
	case err != nil:
		return err
	case r.Plan.Shards < 1 || r.Plan.Shards > maxShards:
		return fmt.Errorf("the field plan.shards is %d; valid choices: 1 to %d", r.Plan.Shards, maxShards)
	case r.Shard < 1 || r.Shard > r.Plan.Shards:
		return fmt.Errorf("the field shard is %d; valid choices: 1 to %d", r.Shard, r.Plan.Shards)
	case r.Build == "":
		return errors.New("the field build is missing or empty")
	case len(r.Plan.Cells) == 0:
		return errors.New("the field plan.cells is missing or empty")
	}
	taken := map[string]bool{}
	for i, cell := range r.Plan.Cells {
		fault := ""
		switch {
		case !validName.MatchString(cell.Name) || taken[cell.Name]:
			fault = fmt.Sprintf("name is %q, which is not the name of a folder of its own", cell.Name)
		case cell.Shard < 1 || cell.Shard > r.Plan.Shards:
			fault = fmt.Sprintf("shard is %d; valid choices: 1 to %d", cell.Shard, r.Plan.Shards)
		case cell.Karpenter == "":
			fault = "karpenter is missing or empty"
		case cell.Kubernetes == "":
			fault = "kubernetes is missing or empty"
		case len(cell.Specs) == 0:
			fault = "specs is missing or empty"
		}
		taken[cell.Name] = true
		if fault != "" {
			return fmt.Errorf("the field plan.cells.%d.%s", i, fault)
		}
	}
	return nil
}

func writeJSON[T Record | receipt](path string, value T) error {
	content, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return text.WriteFile(path, append(content, '\n'))
}
