package results

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Expectations hold the status that each spec of a run is to have.
type Expectations map[string]Status

// ReadExpectations reads a YAML file with a line "id: status" for each spec.
func ReadExpectations(path string) (Expectations, error) {
	root, err := text.ReadYAML(path)
	if err != nil {
		return nil, err
	}
	if root == nil || root.Kind != yaml.MappingNode || len(root.Content) == 0 {
		return nil, fmt.Errorf("%s lists no spec; write a line such as \"budgets/by-reason: passed\" for each", path)
	}
	expected := Expectations{}
	var errs []error
	for pair := range slices.Chunk(root.Content, 2) {
		id, status := pair[0].Value, Status(pair[1].Value)
		if _, repeated := expected[id]; repeated {
			errs = append(errs, fmt.Errorf("%s:%d: %q is listed twice", path, pair[0].Line, id))
		}
		// An errored spec has no verdict, so expecting one would let a broken environment through.
		if !slices.Contains([]Status{Passed, Failed, Skipped, KnownIssue}, status) {
			errs = append(errs, fmt.Errorf("%s:%d: %q cannot be expected; valid choices: %s, %s, %s, %s", path, pair[1].Line, status, Passed, Failed, Skipped, KnownIssue))
		}
		expected[id] = status
	}
	return expected, errors.Join(errs...)
}

// Changes says how a run differs from what was expected. An errored attempt has no verdict to compare.
// Where nothing is expected, nothing differs.
func (e Expectations) Changes(run Run) (changes []string) {
	if e == nil {
		return nil
	}
	unseen := maps.Clone(e)
	for _, result := range run.Specs {
		delete(unseen, result.ID)
		if change := e.change(result); change != "" {
			changes = append(changes, run.Name(result)+": "+change)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(unseen)) {
		changes = append(changes, fmt.Sprintf("%s: was not run, and %s was expected", text.Line(id, lineWidth), e[id]))
	}
	return changes
}

func (e Expectations) change(result Result) string {
	switch expected, listed := e[result.ID]; {
	case result.Status == Errored || result.Status == expected:
		return ""
	case listed:
		return fmt.Sprintf("%s, and %s was expected", result.Status, expected)
	}
	return fmt.Sprintf("%s, and is not listed", result.Status)
}

const lineWidth = 300
