package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/cluster/mutant"
	"github.com/plumbline/plumbline/e2e/internal/cluster/site"
	"github.com/plumbline/plumbline/e2e/internal/kindcluster"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// targetFlags choose the type of cluster, and what it is made of.
type targetFlags struct {
	// own holds these flags alone, each annotated with the types that it is for.
	own   *pflag.FlagSet
	types []string

	karpenter, kubernetes, cluster, provider string
	nodeImage, binaries, mutant              string
	prebuilt                                 bool
	existing                                 existing.Options
}

const forTypes = "types"

func (t *targetFlags) declare(flags *pflag.FlagSet, types ...string) {
	t.own, t.types = pflag.NewFlagSet("", pflag.ContinueOnError), types
	t.declareFor(types, func(f *pflag.FlagSet) {
		f.StringVar(&t.cluster, "cluster", types[0], "type of cluster: "+strings.Join(types, ", "))
	})
	t.declareFor([]string{site.TypeLocal, site.TypeKind}, func(f *pflag.FlagSet) {
		f.StringVar(&t.karpenter, "karpenter", release.DefaultKarpenter,
			"Karpenter `version` ("+strings.Join(release.KWOK.Versions(), ", ")+"), or the path of a checkout; with --provider aws, that provider's ("+
				strings.Join(release.AWS.Versions(), ", ")+"), and by default its newest")
		f.StringVar(&t.kubernetes, "kubernetes", release.DefaultKubernetes,
			"Kubernetes `version` ("+strings.Join(release.KubernetesVersions(), ", ")+")")
		providerFlag(f, &t.provider)
		f.BoolVar(&t.prebuilt, "prebuilt", false, "download the official binaries of Kubernetes and etcd instead of building them (Linux only)")
	})
	t.declareFor([]string{site.TypeLocal}, func(f *pflag.FlagSet) {
		f.StringVar(&t.binaries, "binaries", "", "local: a `folder` with your own "+strings.Join(build.ControlPlanePrograms(), ", "))
	})
	t.declareFor([]string{site.TypeKind}, func(f *pflag.FlagSet) {
		f.StringVar(&t.nodeImage, "node-image", "", "kind: a node `image`, or \"build\" for one made with no registry (default: kind's official one)")
	})
	if slices.Contains(types, site.TypeExisting) {
		t.declareFor([]string{site.TypeExisting}, t.declareExisting)
	}
	flags.AddFlagSet(t.own)
}

// declareMutant is for the commands that judge.
func (t *targetFlags) declareMutant(flags *pflag.FlagSet) {
	t.declareFor([]string{site.TypeLocal}, func(f *pflag.FlagSet) {
		f.StringVar(&t.mutant, "mutant", "", "local: make Karpenter misbehave in the way of this `name`, to see what notices; list --mutants has them")
	})
	flags.AddFlagSet(t.own)
}

func (t *targetFlags) declareExisting(f *pflag.FlagSet) {
	o := &t.existing
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "existing: the cluster's kubeconfig `file`")
	f.StringVar(&o.Context, "context", "", "existing: the kubeconfig's `context` (default: its current one)")
	f.StringVar(&o.NodeClassFile, "node-class", "", "existing: a `file` with the provider's node class, which each spec gets a copy of")
	f.StringVar(&o.NodePoolFile, "node-pool", "", "existing: a `file` with a NodePool, whose requirements, taints, labels and limits each pool gets")
	f.StringVar(&o.AuditLog, "audit-log", "", "existing: the `file` that the API server writes its audit log to")
	f.StringVar(&o.MetricsURL, "metrics-url", "", "existing: the `URL` of Karpenter's metrics (default: its leading pod's)")
	f.StringSliceVar(&o.Declared, "capability", nil, fmt.Sprintf("existing: `names` of what the cluster offers but cannot be seen to: %s", existing.Declarable()))
	f.BoolVar(&o.AllowOtherPools, "allow-other-nodepools", false, "existing: run although the cluster has NodePools")
	f.IntVar(&o.MaxNodes, "max-nodes", 10, "existing: a spec may have at most `N` nodes at a time")
	f.StringVar(&o.PodImage, "pod-image", "registry.k8s.io/pause:3.10", "existing: the `image` that the specs' pods run")
	f.DurationVar(&o.WaitLimit, "wait-limit", 5*time.Minute, "existing: how long a spec waits for each thing, such as a node")
}

func (t *targetFlags) declareFor(types []string, declare func(*pflag.FlagSet)) {
	group := pflag.NewFlagSet("", pflag.ContinueOnError)
	declare(group)
	group.VisitAll(func(flag *pflag.Flag) {
		flag.Annotations = map[string][]string{forTypes: types}
		t.own.AddFlag(flag)
	})
}

// given returns the flags that the user has set. An empty value counts as none, as a script's unset variable gives it.
func (t *targetFlags) given() (flags []*pflag.Flag) {
	t.own.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Value.String() != "" {
			flags = append(flags, flag)
		}
	})
	return flags
}

// site checks the flags and reads their files. It returns a site even with an error, which reports every fault.
func (t *targetFlags) site() (*site.Site, error) {
	provider := release.Provider(t.provider)
	if !t.own.Changed("karpenter") {
		t.karpenter = provider.Default()
	}
	karpenter, karpenterErr := provider.Parse(t.karpenter)
	kubernetes, kubernetesErr := release.ParseKubernetes(t.kubernetes)
	order := build.Order{Kubernetes: kubernetes, Karpenter: karpenter, Prebuilt: t.prebuilt}
	s := &site.Site{Facts: site.Facts{
		Cluster: t.cluster, Provider: t.provider, Karpenter: karpenter.String(), Kubernetes: kubernetes, KubernetesAsked: t.kubernetesAsked(),
	}}
	errs := []error{karpenterErr, kubernetesErr, oneOf("provider", t.provider, providers...)}
	if err := oneOf("cluster", t.cluster, t.types...); err != nil {
		return s, errors.Join(append(errs, err)...)
	}
	for _, flag := range t.given() {
		if types := flag.Annotations[forTypes]; !slices.Contains(types, t.cluster) {
			errs = append(errs, fmt.Errorf("--%s is for %s clusters, and --cluster is %s", flag.Name, strings.Join(types, " and "), t.cluster))
		}
	}
	var err error
	switch t.cluster {
	case site.TypeLocal:
		s.Local, err = t.local(order)
	case site.TypeKind:
		s.Kind, err = t.kind(order)
	case site.TypeExisting:
		s.Existing = &site.Existing{}
		s.Existing.Plan, err = t.existing.Read()
	}
	return s, errors.Join(append(errs, err)...)
}

// kubernetesAsked is the version as the user wrote it, or "" for the default.
func (t *targetFlags) kubernetesAsked() string {
	if t.own.Changed("kubernetes") {
		return t.kubernetes
	}
	return ""
}

func (t *targetFlags) local(order build.Order) (_ *site.Local, err error) {
	local := &site.Local{Order: order, Mutant: t.mutant}
	if t.binaries != "" && t.prebuilt {
		err = errors.New("--binaries and --prebuilt both say where the control plane comes from; choose one")
	} else if t.binaries != "" {
		local.Binaries.ControlPlane, err = filepath.Abs(t.binaries)
	}
	return local, errors.Join(err, t.checkMutant(order))
}

func (t *targetFlags) checkMutant(order build.Order) error {
	if t.mutant == "" {
		return nil
	}
	if order.Karpenter.AWS {
		return errors.New("--mutant is for --provider kwok")
	}
	if _, err := mutant.Find(t.mutant); err != nil {
		return fmt.Errorf("--mutant: %w", err)
	}
	return nil
}

func (t *targetFlags) kind(order build.Order) (_ *site.Kind, err error) {
	if t.prebuilt && t.nodeImage != kindcluster.BuiltImage {
		err = errors.New("on kind, --prebuilt is for --node-image build; any other image brings its own binaries")
	} else if t.nodeImage != "" {
		if err = kindcluster.CheckImageName(t.nodeImage); err != nil {
			err = fmt.Errorf("--node-image %w", err)
		}
	}
	return &site.Kind{Order: order, NodeImage: cmp.Or(t.nodeImage, kindcluster.OfficialImage(order.Kubernetes, release.IsFullVersion(t.kubernetesAsked())))}, err
}

// rerunFlags select the same site again for a spec, and keep the cluster if that can be done.
func (t *targetFlags) rerunFlags(s *site.Site, id string) string {
	var words []string
	if spec, _ := catalog.Registered.Find(id); s.Existing == nil && capability.Upgrades(spec.Needs) {
		words = append(words, "--upgrade-from", s.UpgradeFrom.Flag())
	}
	if s.Existing == nil && t.mutant == "" {
		words = append(words, "--keep")
	}
	return t.siteFlags(s, words...)
}

// siteFlags select the same site again, with its versions spelt out and then the further words.
func (t *targetFlags) siteFlags(s *site.Site, further ...string) string {
	var words []string
	if s.Existing == nil {
		words = append(words, "--karpenter", s.Karpenter)
		// The user's own binaries or image may be of a version that --kubernetes does not know.
		if _, err := release.ParseKubernetes(s.Kubernetes); err == nil {
			words = append(words, "--kubernetes", s.Kubernetes)
		}
	}
	words = append(words, further...)
	for _, flag := range t.given() {
		value := flag.Value.String()
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			value = strings.Join(list.GetSlice(), ",")
		} else if address, err := url.Parse(value); flag.Name == "metrics-url" && err == nil {
			address.User = nil
			value = address.String()
		}
		if flag.Name != "karpenter" && flag.Name != "kubernetes" {
			words = append(words, "--"+flag.Name+"="+value)
		}
	}
	return shellescape.QuoteCommand(words)
}
