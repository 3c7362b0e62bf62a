package suites

import (
	"flag"
	"testing"

	// The ginkgo command knows a suite by this import.
	_ "github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/cli"
)

// TestSpecs takes the flags of `plumbline run` after `-args --` from go test, and after `-- --` from ginkgo.
func TestSpecs(t *testing.T) { cli.Test(t, flag.Args()...) }
