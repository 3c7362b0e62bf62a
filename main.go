// Plumbline is the conformance suite for Karpenter.
package main

import (
	"github.com/plumbline/plumbline/e2e/cli"
	_ "github.com/plumbline/plumbline/suites"
)

func main() { cli.Main() }
