package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2/types"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/conformance"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// clusterTypes are the values of --cluster.
var clusterTypes = []string{environment.TypeLocal, environment.TypeKind, environment.TypeExisting}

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
	flags.StringVar(value, "provider", providers.Default().Name(), "Karpenter's cloud provider: "+strings.Join(providers.Names(), ", "))
}

// selectionFlags choose specs.
type selectionFlags struct {
	flags                     *pflag.FlagSet
	suite, focus, labelFilter string
	profileNames              []string
	// profiles are those named, once the specs have been selected.
	profiles []conformance.Profile
}

func (s *selectionFlags) declare(flags *pflag.FlagSet, defaultSuite string) {
	s.flags = flags
	flags.StringVar(&s.suite, "suite", defaultSuite, "which specs: smoke, all, or the few at scale that all leaves out")
	flags.StringVar(&s.focus, "focus", "", "only specs whose id matches this `regex`; without --suite, it searches all specs")
	flags.StringVar(&s.labelFilter, "label-filter", "", "only specs whose labels match this Ginkgo `expression`, such as 'drain && !known-issue'; without --suite, it searches all specs")
}

// narrowed reports whether the user has asked for some specs by their ids or labels.
func (s *selectionFlags) narrowed() bool { return s.focus != "" || s.labelFilter != "" }

func (s *selectionFlags) specs(provider string) ([]catalog.Spec, error) {
	if s.flags.Changed("profile") {
		return s.profileSpecs()
	}
	if !s.narrowed() || s.flags.Changed("suite") {
		return s.selectIn(provider, s.suite)
	}
	return s.searchAll(provider)
}

// searchAll turns to the specs at scale only if no other matches, so that a wide pattern does not start an hour's run.
func (s *selectionFlags) searchAll(provider string) ([]catalog.Spec, error) {
	specs, err := s.selectIn(provider, catalog.SuiteAll)
	if atScale, scaleErr := s.selectIn(provider, catalog.SuiteScale); err != nil && scaleErr == nil {
		return atScale, nil
	}
	return specs, err
}

func (s *selectionFlags) selectIn(provider, suite string) ([]catalog.Spec, error) {
	matches, err := types.ParseLabelFilter(s.labelFilter)
	if problem, malformed := errors.AsType[types.GinkgoError](err); malformed {
		return nil, fmt.Errorf("--label-filter %q is malformed: %s", s.labelFilter, lo.LastOrEmpty(strings.Split(strings.TrimSpace(problem.Message), "\n")))
	}
	specs, err := catalog.Registered.Select(suite, s.focus)
	if err != nil {
		return nil, err
	}
	specs = slices.DeleteFunc(specs, func(spec catalog.Spec) bool { return !matches(spec.Labels()) })
	if len(specs) == 0 {
		return nil, fmt.Errorf("--label-filter %q matches no selected spec; `list --format json` has each spec's labels", s.labelFilter)
	}
	return forProvider(provider, specs)
}

// forProvider leaves out another provider's own specs, which would be skips that say nothing. The default's stay, as they are about the core.
func forProvider(name string, specs []catalog.Spec) ([]catalog.Spec, error) {
	for _, other := range lo.Without(providers.All(), providers.Default(), providers.Named(name)) {
		own, _ := other.Capability()
		first := specs[0].ID
		specs = slices.DeleteFunc(specs, func(spec catalog.Spec) bool { return slices.Contains(spec.Needs, own) })
		if len(specs) == 0 {
			return nil, fmt.Errorf("the selected specs, such as %s, take --provider %s", first, other.Name())
		}
	}
	return specs, nil
}

// knownVersions lists what --karpenter takes with each provider.
func knownVersions() string {
	return strings.Join(lo.Map(providers.All(), func(p provider.Provider, _ int) string {
		return lo.Ternary(p == providers.Default(), "", "with --provider "+p.Name()+", that provider's: ") + strings.Join(p.Product().Versions(), ", ")
	}), "; ")
}

// offers reports whether a provider has a capability that only one does.
func offers(name string, wanted capability.Capability) bool {
	return providers.Lacks(providers.Named(name)).Supports(wanted)
}
