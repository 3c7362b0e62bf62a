package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/capability"
	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/site"
)

// The values of --cluster and --provider.
var (
	clusterTypes = []string{site.TypeLocal, site.TypeKind, site.TypeExisting}
	providers    = []string{string(release.KWOK), string(release.AWS)}
)

func oneOf(flag, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("--%s %q is not available; valid choices: %s", flag, value, strings.Join(choices, ", "))
}

func checkParallel(flags *pflag.FlagSet, workers int) error {
	if flags.Changed("parallel") && workers < 1 {
		return fmt.Errorf("-p %d is out of range; valid choices: 1 or more", workers)
	}
	return nil
}

func checkArtifacts(folder string) error {
	if folder == "" {
		return errors.New("--artifacts is empty; name a folder")
	}
	return nil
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
	flags.StringVar(&s.suite, "suite", defaultSuite, "which specs: smoke, all, or the few at scale that all leaves out")
	flags.StringVar(&s.focus, "focus", "", "only specs whose id matches this `regex`; without --suite, it searches all specs")
}

func (s *selectionFlags) specs(provider string) ([]catalog.Spec, error) {
	if s.focus != "" && !s.flags.Changed("suite") {
		return selectByFocus(provider, s.focus)
	}
	return selectFor(provider, s.suite, s.focus)
}

// selectByFocus turns to the specs at scale only if no other matches, so that a wide pattern does not start an hour's run.
func selectByFocus(provider, focus string) ([]catalog.Spec, error) {
	specs, err := selectFor(provider, catalog.SuiteAll, focus)
	if atScale, scaleErr := selectFor(provider, catalog.SuiteScale, focus); err != nil && scaleErr == nil {
		return atScale, nil
	}
	return specs, err
}

// selectFor leaves AWS's own specs out of another provider's run, where they would be skips that say nothing.
func selectFor(provider, suite, focus string) ([]catalog.Spec, error) {
	specs, err := catalog.Registered.Select(suite, focus)
	if err != nil || release.Provider(provider) == release.AWS {
		return specs, err
	}
	first := specs[0].ID
	specs = slices.DeleteFunc(specs, func(spec catalog.Spec) bool { return slices.Contains(spec.Needs, capability.SimulatedAWS) })
	if len(specs) == 0 {
		return nil, fmt.Errorf("the selected specs, such as %s, take --provider aws", first)
	}
	return specs, nil
}
