package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/site"
)

// The values of --cluster and --provider.
var (
	clusterTypes = []string{site.TypeLocal, site.TypeKind, site.TypeExisting}
	providers    = []string{"kwok"}
)

func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s %q is not available; valid choices: %s", flag, value, strings.Join(choices, ", "))
}

func providerFlag(flags *pflag.FlagSet, value *string) {
	flags.StringVar(value, "provider", providers[0], "Karpenter's cloud provider: "+strings.Join(providers, ", "))
}

// selectionFlags choose specs.
type selectionFlags struct {
	flags        *pflag.FlagSet
	suite, focus string
}

func (s *selectionFlags) declare(flags *pflag.FlagSet, defaultSuite string) {
	s.flags = flags
	flags.StringVar(&s.suite, "suite", defaultSuite, "which specs: smoke or all")
	flags.StringVar(&s.focus, "focus", "", "only specs whose id matches this `regex`; without --suite, it searches all specs")
}

func (s *selectionFlags) specs() ([]catalog.Spec, error) {
	if s.focus != "" && !s.flags.Changed("suite") {
		return catalog.Registered.Select(catalog.SuiteAll, s.focus)
	}
	return catalog.Registered.Select(s.suite, s.focus)
}
