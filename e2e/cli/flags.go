package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/catalog"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// The values of --cluster and --provider.
var (
	clusterTypes = []string{"local"}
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

// targetFlags choose what a cluster is made of.
type targetFlags struct {
	karpenter, kubernetes, cluster, provider string
}

func (t *targetFlags) declare(flags *pflag.FlagSet) {
	flags.StringVar(&t.karpenter, "karpenter", release.DefaultKarpenter,
		"Karpenter `version` ("+strings.Join(release.KarpenterVersions(), ", ")+"), or the path of a checkout")
	flags.StringVar(&t.kubernetes, "kubernetes", release.DefaultKubernetes,
		"Kubernetes `version` ("+strings.Join(release.KubernetesVersions(), ", ")+")")
	flags.StringVar(&t.cluster, "cluster", clusterTypes[0], "type of cluster: "+strings.Join(clusterTypes, ", "))
	providerFlag(flags, &t.provider)
}

func (t *targetFlags) versions() (release.Karpenter, string, error) {
	karpenter, karpenterErr := release.ParseKarpenter(t.karpenter)
	kubernetes, kubernetesErr := release.ParseKubernetes(t.kubernetes)
	return karpenter, kubernetes,
		errors.Join(karpenterErr, kubernetesErr, oneOf("cluster", t.cluster, clusterTypes...), oneOf("provider", t.provider, providers...))
}
