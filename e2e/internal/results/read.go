package results

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// File is the name of a run's results in its artifacts folder.
const File = "results.json"

// Statuses are in the order in which reports show them: the worst first.
var Statuses = []Status{Failed, Errored, KnownIssue, Skipped, Passed}

// Compare puts the worse status first.
func (s Status) Compare(other Status) int {
	return slices.Index(Statuses, s) - slices.Index(Statuses, other)
}

// Read loads the results.json in an artifacts folder.
func Read(folder string) (Run, error) {
	path := filepath.Join(folder, File)
	run, err := text.ReadJSON[Run](path)
	if err != nil {
		return run, err
	}
	if run.SchemaVersion != SchemaVersion || run.Specs == nil {
		return run, fmt.Errorf("%s is not plumbline's, or is from a newer one: it lacks specs or schemaVersion %d", path, SchemaVersion)
	}
	run.migrate()
	return run, nil
}

// ReadValid is [Read] for results that are to be shown: it also refuses those that do not say what was tested, or what came of it.
func ReadValid(folder string) (Run, error) {
	run, err := Read(folder)
	if err != nil {
		return run, err
	}
	err = run.Validate()
	switch {
	case err != nil:
		return run, fmt.Errorf("%s%c%w", filepath.Clean(folder), filepath.Separator, err)
	case run.Karpenter == "":
		return run, fmt.Errorf("%s: the field karpenter is missing or empty", filepath.Join(folder, File))
	case run.Kubernetes == "":
		return run, fmt.Errorf("%s: the field kubernetes is missing or empty", filepath.Join(folder, File))
	}
	return run, nil
}

// IsRunFolder reports whether a folder has a results.json, valid or not.
func IsRunFolder(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, File))
	return err == nil
}

// Validate refuses results that a report would miscount.
func (r Run) Validate() error {
	for i, result := range r.Specs {
		if result.ID == "" {
			return fmt.Errorf("%s: entry %d of specs has no id", File, i+1)
		}
		if !slices.Contains(Statuses, result.Status) {
			return fmt.Errorf("%s: %q has the status %q; valid choices: %s", File, result.ID, result.Status, Statuses)
		}
	}
	return nil
}

// releaseSkips begin the reasons by which results without skippedFor tell that cause. They are part of that format, and never reworded.
var releaseSkips = []string{"is for Karpenter ", "needs the feature gate "}

// migrate fills in what stored results may lack.
func (r Run) migrate() {
	for i, result := range r.Specs {
		if result.Status == Skipped && result.SkippedFor == "" {
			forRelease := slices.ContainsFunc(releaseSkips, func(prefix string) bool { return strings.HasPrefix(result.Reason, prefix) })
			r.Specs[i].SkippedFor = lo.Ternary(forRelease, ForRelease, ForCluster)
		}
	}
}
