package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// statuses are in the order in which reports show them: the worst first.
var statuses = []Status{Failed, Errored, KnownIssue, Skipped, Passed}

// Read loads the results.json in an artifacts folder.
func Read(folder string) (Run, error) {
	var run Run
	path := filepath.Join(folder, resultsFile)
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return run, fmt.Errorf("%s is not a regular file", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return run, err
	}
	defer file.Close()
	content, err := io.ReadAll(text.Decode(file))
	if err != nil {
		return run, fmt.Errorf("reading %s: %w", path, err)
	}
	if err := json.Unmarshal(content, &run); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(content[:min(int(syntax.Offset), len(content))], []byte("\n")), err)
		}
		return run, fmt.Errorf("%s is not plumbline's, or is damaged: %w", path, err)
	}
	if run.SchemaVersion != SchemaVersion || run.Specs == nil {
		return run, fmt.Errorf("%s is not plumbline's, or is from a newer one: it lacks specs or schemaVersion %d", path, SchemaVersion)
	}
	return run, nil
}

// check refuses results that a report would miscount.
func (r Run) check() error {
	for i, result := range r.Specs {
		if result.ID == "" {
			return fmt.Errorf("%s: entry %d of specs has no id", resultsFile, i+1)
		}
		if !slices.Contains(statuses, result.Status) {
			return fmt.Errorf("%s: %q has the status %q; valid choices: %s", resultsFile, result.ID, result.Status, statuses)
		}
	}
	return nil
}
