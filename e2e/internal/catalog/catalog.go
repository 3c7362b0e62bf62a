// Package catalog holds the registered specs, and selects among them.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/capability"
)

// The values of --suite.
const (
	SuiteSmoke = "smoke"
	SuiteAll   = "all"
)

// An id is also a path in the artifacts folder.
var validID = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*/[a-z0-9]+(-[a-z0-9]+)*$`)

// Spec is a registered spec.
type Spec struct {
	ID     string
	Title  string
	Smoke  bool
	Takes  time.Duration
	Needs  []capability.Capability
	Caveat string
	Run    func(context.Context, *attempt.Attempt)
}

// Catalog is a set of specs, sorted by id.
type Catalog struct{ specs []Spec }

// Registered holds the specs of this program.
var Registered Catalog

// Add registers a spec.
func (c *Catalog) Add(spec Spec) error {
	position, taken := c.search(spec.ID)
	switch {
	case !validID.MatchString(spec.ID):
		return fmt.Errorf("the spec id %q is not of the form area/name, in lower-case words joined by dashes", spec.ID)
	case taken:
		return fmt.Errorf("two specs have the id %s", spec.ID)
	case spec.Title == "" || spec.Run == nil:
		return fmt.Errorf("the spec %s needs a Title and a Run", spec.ID)
	}
	for _, need := range spec.Needs {
		if !slices.Contains(capability.All(), need) {
			return fmt.Errorf("the spec %s needs %q, which is no capability; valid choices: %s", spec.ID, need, capability.All())
		}
	}
	c.specs = slices.Insert(c.specs, position, spec)
	return nil
}

// Find returns the spec with this id.
func (c *Catalog) Find(id string) (Spec, bool) {
	if position, found := c.search(id); found {
		return c.specs[position], true
	}
	return Spec{}, false
}

func (c *Catalog) search(id string) (int, bool) {
	return slices.BinarySearchFunc(c.specs, id, func(spec Spec, id string) int { return cmp.Compare(spec.ID, id) })
}

// Select returns a suite's specs whose ids match focus. Selecting nothing is an error.
func (c *Catalog) Select(suite, focus string) ([]Spec, error) {
	if suite != SuiteSmoke && suite != SuiteAll {
		return nil, fmt.Errorf("unknown suite %q; valid choices: %s, %s", suite, SuiteSmoke, SuiteAll)
	}
	specs := slices.DeleteFunc(slices.Clone(c.specs), func(spec Spec) bool { return suite == SuiteSmoke && !spec.Smoke })
	if len(specs) == 0 {
		return nil, errors.New("the suite " + suite + " has no specs")
	}
	ids := make([]string, len(specs))
	for i, spec := range specs {
		ids[i] = spec.ID
	}
	choices := "valid ids:\n  " + strings.Join(ids, "\n  ")
	pattern, err := regexp.Compile(focus)
	if err != nil {
		return nil, fmt.Errorf("--focus %q is not a regular expression (%w); %s", focus, err, choices)
	}
	specs = slices.DeleteFunc(specs, func(spec Spec) bool { return !pattern.MatchString(spec.ID) })
	if len(specs) == 0 {
		return nil, fmt.Errorf("--focus %q matches no spec in the suite %s; %s", focus, suite, choices)
	}
	return specs, nil
}
