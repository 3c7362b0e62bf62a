// Package catalog holds the registered specs, and selects among them.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The values of --suite.
const (
	SuiteSmoke = "smoke"
	SuiteAll   = "all"
	// SuiteScale has the specs that SuiteAll leaves out.
	SuiteScale = "scale"
)

// Catalog is a set of specs, sorted by id.
type Catalog struct{ specs []Spec }

// Registered holds the specs of this program.
var Registered Catalog

// Add registers a spec.
func (c *Catalog) Add(spec Spec) error {
	position, taken := c.search(spec.ID)
	if taken {
		return fmt.Errorf("two specs have the id %s", spec.ID)
	}
	if err := spec.validate(); err != nil {
		return err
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
	if suite != SuiteSmoke && suite != SuiteAll && suite != SuiteScale {
		return nil, fmt.Errorf("unknown suite %q; valid choices: %s, %s, %s", suite, SuiteSmoke, SuiteAll, SuiteScale)
	}
	specs := slices.DeleteFunc(slices.Clone(c.specs), func(spec Spec) bool { return suite == SuiteSmoke && !spec.Smoke || spec.Scale != (suite == SuiteScale) })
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
