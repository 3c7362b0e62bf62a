package cmd

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// targetFlags choose the type of cluster, and what it is made of.
type targetFlags struct {
	// own holds these flags alone, each annotated with the types that it is for.
	own   *pflag.FlagSet
	types []string

	karpenter, kubernetes, cluster, provider string
	nodeImage, binaries, mutant, clock       string
	prebuilt, cover                          bool
	existing                                 existing.Options
}

const forTypes = "types"

func (t *targetFlags) declare(flags *pflag.FlagSet, types ...string) {
	t.own, t.types = pflag.NewFlagSet("", pflag.ContinueOnError), types
	t.declareFor(types, func(f *pflag.FlagSet) {
		f.StringVar(&t.cluster, "cluster", types[0], "type of cluster: "+strings.Join(types, ", "))
	})
	t.declareFor([]string{environment.TypeLocal, environment.TypeKind}, func(f *pflag.FlagSet) {
		f.StringVar(&t.karpenter, "karpenter", release.DefaultKarpenter, "Karpenter `version` ("+knownVersions()+"), or the path of a checkout; by default the provider's newest")
		f.StringVar(&t.kubernetes, "kubernetes", release.DefaultKubernetes,
			"Kubernetes `version` ("+strings.Join(release.KubernetesVersions(), ", ")+")")
		providerFlag(f, &t.provider)
		f.BoolVar(&t.prebuilt, "prebuilt", false, "download the official binaries of Kubernetes and etcd instead of building them (Linux only)")
	})
	t.declareFor([]string{environment.TypeLocal}, func(f *pflag.FlagSet) {
		f.StringVar(&t.binaries, "binaries", "", "local: a `folder` with your own "+strings.Join(build.ControlPlanePrograms(), ", "))
	})
	t.declareFor([]string{environment.TypeKind}, func(f *pflag.FlagSet) {
		f.StringVar(&t.nodeImage, "node-image", "", "kind: a node `image`, or \"build\" for one made with no registry (default: kind's official one)")
	})
	t.declareFor([]string{environment.TypeExisting}, t.declareExisting)
	flags.AddFlagSet(t.own)
}

const clockUsage = "virtual skips the time in which every component waits, and real does not (default: virtual, where the cluster can follow it)"

// declareClock is for the commands that wait for Karpenter.
func (t *targetFlags) declareClock(flags *pflag.FlagSet, byDefault results.Clock, usage string) {
	t.declareFor(t.types, func(f *pflag.FlagSet) { f.StringVar(&t.clock, "clock", string(byDefault), usage) })
	flags.AddFlagSet(t.own)
}

// chooseClock takes an environment that has its driver.
func (t *targetFlags) chooseClock(env *environment.Environment) error {
	unavailable := env.Driver.CheckVirtualClock()
	env.VirtualClock = t.clock != string(results.RealClock) && unavailable == nil
	switch {
	case t.clock == "":
		return nil
	case t.clock == string(results.VirtualClock) && unavailable != nil:
		return fmt.Errorf("--clock virtual: %w", unavailable)
	}
	return oneOf("clock", t.clock, string(results.RealClock), string(results.VirtualClock))
}

// declareMutant is for the commands that judge.
func (t *targetFlags) declareMutant(flags *pflag.FlagSet) {
	t.declareFor([]string{environment.TypeLocal}, func(f *pflag.FlagSet) {
		f.StringVar(&t.mutant, "mutant", "", "local: make Karpenter misbehave in the way of this `name`, to see what notices; list --mutants has them")
	})
	flags.AddFlagSet(t.own)
}

// declareCover is for the commands that run many clusters of one Karpenter.
func (t *targetFlags) declareCover(flags *pflag.FlagSet, byDefault bool, usage string) {
	t.declareFor([]string{environment.TypeLocal}, func(f *pflag.FlagSet) { f.BoolVar(&t.cover, "cover", byDefault, usage) })
	flags.AddFlagSet(t.own)
}

func (t *targetFlags) declareExisting(f *pflag.FlagSet) {
	o := &t.existing
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "existing: the cluster's kubeconfig `file`")
	f.StringVar(&o.Context, "context", "", "existing: the kubeconfig's `context` (default: its current one)")
	f.StringVar(&o.NodeClassFile, "node-class", "", "existing: a `file` with the provider's NodeClass, which each spec gets a copy of")
	f.StringVar(&o.NodePoolFile, "node-pool", "", "existing: a `file` with a NodePool, whose requirements, taints, labels and limits each NodePool gets")
	f.StringVar(&o.CloudFile, "cloud", "", "existing: a `file` that describes the cloud's instance types, zones and features, and its release of the core")
	f.StringVar(&o.Deployment, "karpenter-deployment", "", "existing: the `NAMESPACE/NAME` of Karpenter's Deployment, which specs may then restart and set gates on")
	f.StringVar(&o.AuditLog, "audit-log", "", "existing: the `file` that the API server writes its audit log to")
	f.StringVar(&o.MetricsURL, "metrics-url", "", "existing: the `URL` of Karpenter's metrics (default: its leading pod's)")
	f.StringSliceVar(&o.Declared, "capability", nil, fmt.Sprintf("existing: `names` of what the cluster offers but cannot be seen to: %s", existing.Declarable()))
	f.BoolVar(&o.AllowOtherPools, "allow-other-nodepools", false, "existing: run although the cluster has NodePools")
	f.IntVar(&o.MaxNodes, "max-nodes", 10, "existing: a spec may have at most `N` nodes at a time")
	f.StringVar(&o.PodImage, "pod-image", "registry.k8s.io/pause:3.10", "existing: the `image` that the specs' pods run")
	f.DurationVar(&o.WaitLimit, "wait-limit", 5*time.Minute, "existing: how long a spec waits for each thing, such as a node")
}

// declareFor declares nothing in a command that has none of these types.
func (t *targetFlags) declareFor(types []string, declare func(*pflag.FlagSet)) {
	if !lo.Some(t.types, types) {
		return
	}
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

// environment checks the flags and reads their files. It returns an environment even with an error, which reports every fault.
func (t *targetFlags) environment() (*environment.Environment, error) {
	p := providers.Named(t.provider)
	if !t.own.Changed("karpenter") {
		t.karpenter = p.Product().Default()
	}
	karpenter, karpenterErr := providers.Parse(p, t.karpenter)
	kubernetes, kubernetesErr := release.ParseKubernetes(t.kubernetes)
	env := &environment.Environment{Driver: &environment.Local{}, Info: environment.Info{
		Cluster: t.cluster, Provider: t.provider, Karpenter: karpenter.String(), Kubernetes: kubernetes, KubernetesAsked: t.kubernetesAsked(), Mutant: t.mutant,
	}}
	errs := []error{karpenterErr, kubernetesErr, oneOf("provider", t.provider, providers.Names()...)}
	if err := oneOf("cluster", t.cluster, t.types...); err != nil {
		return env, errors.Join(append(errs, err)...)
	}
	for _, flag := range t.given() {
		if !t.takes(t.cluster, flag.Name) {
			errs = append(errs, fmt.Errorf("--%s is for %s clusters, and --cluster is %s", flag.Name, strings.Join(flag.Annotations[forTypes], " and "), t.cluster))
		}
	}
	setDriver := map[string]func(*environment.Environment) error{environment.TypeLocal: t.setLocal, environment.TypeKind: t.setKind, environment.TypeExisting: t.setExisting}
	return env, errors.Join(append(errs, setDriver[t.cluster](env), t.chooseClock(env))...)
}

// takes reports whether a flag is for a type of cluster.
func (t *targetFlags) takes(clusterType, flag string) bool {
	return slices.Contains(t.own.Lookup(flag).Annotations[forTypes], clusterType)
}

// kubernetesAsked is the version as the user wrote it, or "" for the default.
func (t *targetFlags) kubernetesAsked() string {
	if t.own.Changed("kubernetes") {
		return t.kubernetes
	}
	return ""
}

func (t *targetFlags) setLocal(env *environment.Environment) (err error) {
	driver := &environment.Local{Source: environment.Source{Kubernetes: env.Kubernetes, Prebuilt: t.prebuilt}}
	if t.binaries != "" && t.prebuilt {
		err = errors.New("--binaries and --prebuilt both say where the control plane comes from; choose one")
	} else if t.binaries != "" {
		driver.Binaries.ControlPlane, err = filepath.Abs(t.binaries)
	}
	env.Driver, env.Cover = driver, t.cover
	return errors.Join(err, t.checkMutant())
}

func (t *targetFlags) checkMutant() error {
	if t.mutant == "" {
		return nil
	}
	if !offers(t.provider, capability.KWOKProvider) {
		return errors.New("--mutant is for --provider kwok")
	}
	if _, err := fault.FindMutant(t.mutant); err != nil {
		return fmt.Errorf("--mutant: %w", err)
	}
	return nil
}

func (t *targetFlags) setKind(env *environment.Environment) error {
	driver := &environment.Kind{Source: environment.Source{Kubernetes: env.Kubernetes, Prebuilt: t.prebuilt}, NodeImage: t.nodeImage}
	env.Driver = driver
	if t.nodeImage == "" {
		driver.NodeImage = kindhost.OfficialImage(env.Kubernetes, release.IsFullVersion(env.KubernetesAsked))
		env.Kubernetes = kindhost.VersionOf(driver.NodeImage)
	} else if err := kindhost.CheckImageName(t.nodeImage); err != nil {
		return fmt.Errorf("--node-image %w", err)
	}
	if t.prebuilt && t.nodeImage != kindhost.BuiltImage {
		return errors.New("on kind, --prebuilt is for --node-image build; any other image brings its own binaries")
	}
	return nil
}

func (t *targetFlags) setExisting(env *environment.Environment) error {
	plan, err := t.existing.Read()
	env.Driver, env.Shared = &environment.Existing{Plan: plan}, true
	return err
}

// rerunFlags select the same environment again for a spec, and keep the cluster if that can be done.
func (t *targetFlags) rerunFlags(env *environment.Environment, id string) string {
	var words []string
	spec, _ := catalog.Registered.Find(id)
	if !spec.AnyClock {
		env = env.OnRealClock()
	}
	if !env.Shared && capability.Upgrades(spec.Needs) {
		words = append(words, "--upgrade-from", env.UpgradeFrom.Flag())
	}
	if !env.Shared && !env.HasProxy(spec.Needs) {
		words = append(words, "--keep")
	}
	return t.environmentFlags(env, words...)
}

// environmentFlags select the same environment again, with its versions spelt out and then the further words.
func (t *targetFlags) environmentFlags(env *environment.Environment, further ...string) string {
	var words []string
	if !env.Shared {
		words = append(words, "--karpenter", env.Karpenter)
		// The user's own binaries or image may be of a version that --kubernetes does not know.
		if _, err := release.ParseKubernetes(env.Kubernetes); err == nil {
			words = append(words, "--kubernetes", env.Kubernetes)
		}
	}
	words = append(words, further...)
	for _, flag := range t.given() {
		value := valueOf(flag)
		if address, err := url.Parse(value); flag.Name == "metrics-url" && err == nil {
			address.User = nil
			value = address.String()
		}
		// A clock that was asked for and not had would be refused.
		if flag.Name != "karpenter" && flag.Name != "kubernetes" && (flag.Name != "clock" || value == string(results.ClockOf(env.VirtualClock))) {
			words = append(words, "--"+flag.Name+"="+value)
		}
	}
	return shellescape.QuoteCommand(words)
}
