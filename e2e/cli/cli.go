// Package cli is plumbline's command line. A program that imports some specs and calls [Main] is a whole plumbline.
package cli

import (
	"testing"

	"github.com/plumbline/plumbline/e2e/internal/cmd"
)

// Main runs the command in os.Args, and exits.
func Main() { cmd.Main() }

// Test is `plumbline run` for `ginkgo` and `go test`. Call it from a top-level test.
// Args are run's flags. By default it runs all specs, or with -short the smoke suite.
//
// Given any of Ginkgo's flags, it is a Ginkgo suite with a Describe for each area, and a labelled It for each spec.
// Otherwise it runs the specs in parallel, as subtests of t named by their ids.
func Test(t *testing.T, args ...string) {
	t.Helper()
	cmd.Test(t, args...)
}
