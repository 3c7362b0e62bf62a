package suites

import (
	"flag"
	"testing"

	"github.com/plumbline/plumbline/e2e/cli"
)

// TestSpecs takes the flags of `plumbline run` after -args --.
func TestSpecs(t *testing.T) { cli.Test(t, flag.Args()...) }
