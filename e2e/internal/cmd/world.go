package cmd

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// atYears is how far from now a cluster's certificates let its clock be.
const atYears = 4

// worldFlags are those of the commands that run a user's manifests.
type worldFlags struct {
	sourceFlags
	target                                  targetFlags
	provider, at, instanceTypes, spotPrices string
	timing                                  plan.Timing
}

func usualTiming() plan.Timing {
	return plan.Timing{Boot: time.Minute, Taints: 30 * time.Second, Ready: 15 * time.Second, Job: 5 * time.Minute, Attach: 10 * time.Second}
}

func (f *worldFlags) declare(flags *pflag.FlagSet) {
	f.sourceFlags.declare(flags)
	f.timing = usualTiming()
	flags.StringVar(&f.provider, "provider", "", "aws or kwok (default: aws, if the NodePools are for a real cloud and the AWS provider has such a release)")
	flags.StringVar(&f.at, "at", "", "the `time`, as 2026-01-31T09:00:00Z, for budget windows, schedules and node ages (default: now)")
	flags.StringVar(&f.instanceTypes, "instance-types", "", "a `file` with the JSON of aws ec2 describe-instance-types, for your region")
	flags.StringVar(&f.spotPrices, "spot-prices", "", "a `file` with the JSON of aws ec2 describe-spot-price-history (default: spot at 70% of on-demand)")
	flags.StringVar(&f.target.kubernetes, "kubernetes", release.DefaultKubernetes, "Kubernetes's `version`")
	flags.StringVar(&f.target.binaries, "binaries", "", "a `folder` with your own control plane, as for run")
	flags.StringVar(&f.target.clock, "clock", "", clockUsage)
	flags.BoolVar(&f.target.prebuilt, "prebuilt", false, "download the official binaries of Kubernetes and etcd instead of building them (Linux only)")
}

// fill completes options that have their source, and returns every fault among the flags.
func (f *worldFlags) fill(command *cobra.Command, options *rehearse.Options) error {
	options.Provider, options.Progress, options.World.At, options.World.Timing = f.provider, command.ErrOrStderr(), time.Now(), f.timing
	kubernetes, err := release.ParseKubernetes(f.target.kubernetes)
	options.Env = &environment.Environment{Info: environment.Info{
		Cluster: environment.TypeLocal, Kubernetes: kubernetes, KubernetesAsked: lo.Ternary(command.Flags().Changed("kubernetes"), f.target.kubernetes, ""),
	}}
	errs := []error{err, f.target.setLocal(options.Env), f.target.chooseClock(options.Env)}
	if f.provider != "" {
		errs = append(errs, oneOf("provider", f.provider, providers.Names()...))
	}
	if f.at != "" {
		if options.World.At, err = time.Parse(time.RFC3339, f.at); err != nil {
			errs = append(errs, fmt.Errorf("--at %q is not a time such as 2026-01-31T09:00:00Z or 2026-01-31T10:00:00+01:00", f.at))
		} else if at, now := options.World.At, time.Now(); options.Env.VirtualClock && (at.Before(now.AddDate(-atYears, 0, 0)) || at.After(now.AddDate(atYears, 0, 0))) {
			errs = append(errs, fmt.Errorf("--at %s is out of range; valid choices: up to %d years from now, either way", f.at, atYears))
		}
	}
	if f.instanceTypes != "" {
		errs = append(errs, options.World.Region.ReadInstanceTypes(f.instanceTypes))
	}
	if f.spotPrices != "" {
		errs = append(errs, options.World.Region.ReadSpotPrices(f.spotPrices))
	}
	return errors.Join(errs...)
}

// sideFlags are those of one release, or without a version those of both.
type sideFlags struct {
	prefix, version string
	values, gates   []string
}

func (s *sideFlags) declare(flags *pflag.FlagSet, whose string) {
	flags.StringArrayVar(&s.values, s.prefix+"values", nil, "a `file` of the Helm chart's values, for "+whose+"; may be repeated")
	flags.StringArrayVar(&s.gates, s.prefix+"feature-gates", nil, "`GATE=true,...` for "+whose)
}

// options lets a side's own flags win over those for both, and gates over values.
func (s sideFlags) options(flag string, both sideFlags, placeholders map[string]string) (given rehearse.SideOptions, err error) {
	if s.version == "" {
		return given, fmt.Errorf("give --%s VERSION", flag)
	}
	if given, err = rehearse.ParseRelease(s.version); err != nil {
		return given, fmt.Errorf("--%s: %w", flag, err)
	}
	given.Settings = settings.New()
	var errs []error
	for _, path := range slices.Concat(both.values, s.values) {
		errs = append(errs, given.Settings.AddValues(path, placeholders))
	}
	for _, side := range []sideFlags{both, s} {
		for _, gates := range side.gates {
			if err := given.Settings.AddGates(gates, given.Karpenter.Version); err != nil {
				errs = append(errs, fmt.Errorf("--%sfeature-gates: %w", side.prefix, err))
			}
		}
	}
	return given, errors.Join(errs...)
}
