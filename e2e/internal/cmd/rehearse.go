package cmd

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

type rehearseFlags struct {
	sourceFlags
	both, from, to          sideFlags
	target                  targetFlags
	provider, at, artifacts string
	parallel                int
	timeout                 time.Duration
}

// sideFlags are those of one release, or without a version those of both.
type sideFlags struct {
	prefix, version string
	values, gates   []string
}

func rehearseCommand() *cobra.Command {
	given := rehearseFlags{from: sideFlags{prefix: "from-"}, to: sideFlags{prefix: "to-"}}
	command := &cobra.Command{
		Use:   "rehearse -f PATH... --from VERSION --to VERSION",
		Short: "Rehearse an upgrade on your own manifests",
		Long: "Rehearse runs your NodePools, workloads and PDBs on one release of Karpenter, upgrades in place to another, and then expires, drifts and scales down on both.\n\n" +
			"Exit codes: 0 the second release is no worse; 1 it is worse, or either crashed; 2 bad input, or nothing to run; 3 the environment broke, or a cluster did not settle.",
		RunE: func(command *cobra.Command, more []string) error {
			options, err := given.options(command, more)
			if err != nil {
				return badInput(printable(err))
			}
			rehearsal, err := untilInterrupted(command.Context(), func() (*rehearse.Rehearsal, error) { return rehearse.Prepare(command.Context(), options) })
			if err != nil {
				return blame(printable(err))
			}
			folder, err := openArtifacts(given.artifacts, rehearsal.Layout())
			if err != nil {
				return badInput(err)
			}
			defer folder.Close()
			result, broken := rehearsal.Run(command.Context(), folder)
			_, unwritten := io.WriteString(command.OutOrStdout(), result.Text())
			fmt.Fprintf(command.ErrOrStderr(), "%s and the timelines in report.html are in %s\n", results.RehearsalFile, text.Printable(given.artifacts))
			return outcomeOfRehearsal(result.Verdict, printable(errors.Join(broken, unwritten)))
		},
	}
	flags := command.Flags()
	given.declare(flags)
	flags.StringVar(&given.from.version, "from", "", "the `version` of Karpenter that you run, or the path of a checkout")
	flags.StringVar(&given.to.version, "to", "", "the `version` to upgrade to, or the path of a checkout")
	for whose, side := range map[string]*sideFlags{"both releases": &given.both, "--from alone": &given.from, "--to alone": &given.to} {
		flags.StringArrayVar(&side.values, side.prefix+"values", nil, "a `file` of the Helm chart's values, for "+whose+"; may be repeated")
		flags.StringArrayVar(&side.gates, side.prefix+"feature-gates", nil, "`GATE=true,...` for "+whose)
	}
	flags.StringVar(&given.provider, "provider", "", "aws or kwok (default: aws, if the NodePools are for a real cloud and the AWS provider has both releases)")
	flags.StringVar(&given.at, "at", "", "the `time`, as 2026-01-31T09:00:00Z, whose budget windows and node ages are rehearsed (default: now)")
	flags.StringVar(&given.artifacts, "artifacts", filepath.Join("artifacts", "rehearsal"), "`folder` for results and evidence; an earlier run's are replaced")
	flags.IntVarP(&given.parallel, "parallel", "p", 0, "run up to `N` clusters at a time (default: by the machine and the number of pods)")
	flags.DurationVar(&given.timeout, "timeout", 30*time.Minute, "how long the set-up, the upgrade and each drill may take to settle, on the cluster's clock")
	flags.StringVar(&given.target.kubernetes, "kubernetes", release.DefaultKubernetes, "Kubernetes's `version`")
	flags.StringVar(&given.target.binaries, "binaries", "", "a `folder` with your own control plane, as for run")
	flags.StringVar(&given.target.clock, "clock", "", clockUsage)
	flags.BoolVar(&given.target.prebuilt, "prebuilt", false, "download the official binaries of Kubernetes and etcd instead of building them (Linux only)")
	return command
}

// outcomeOfRehearsal ranks a worse release above a broken environment, as a run ranks a failure.
func outcomeOfRehearsal(verdict rehearse.Verdict, broken error) error {
	switch {
	case verdict == rehearse.Worse || verdict == rehearse.Crashed:
		return &exitError{exitFailed, broken}
	case broken != nil:
		return blame(broken)
	case verdict == rehearse.Inconclusive:
		return &exitError{code: exitBroken}
	case verdict == rehearse.NothingRan:
		return &exitError{code: exitBadInput}
	}
	return nil
}

// options checks all flags, and reports every fault among them.
func (f *rehearseFlags) options(command *cobra.Command, more []string) (rehearse.Options, error) {
	options := rehearse.Options{Provider: f.provider, At: time.Now(), Parallel: f.parallel, Timeout: f.timeout, Progress: command.ErrOrStderr()}
	var errs []error
	keep := func(err error) { errs = append(errs, err) }
	var err error
	options.Source, err = f.source(more, command.InOrStdin())
	keep(err)
	options.From, err = f.from.options("from", f.both, options.Source.Values)
	keep(err)
	if options.To, err = f.to.options("to", f.both, options.Source.Values); err != nil && fmt.Sprint(err) != fmt.Sprint(errs[len(errs)-1]) {
		keep(err)
	}
	kubernetes, err := release.ParseKubernetes(f.target.kubernetes)
	keep(err)
	options.Env = &environment.Environment{Info: environment.Info{
		Cluster: environment.TypeLocal, Kubernetes: kubernetes, KubernetesAsked: lo.Ternary(command.Flags().Changed("kubernetes"), f.target.kubernetes, ""),
	}}
	keep(f.target.setLocal(options.Env))
	keep(f.target.chooseClock(options.Env))
	if f.provider != "" {
		keep(oneOf("provider", f.provider, providers.Names()...))
	}
	if f.at != "" {
		if options.At, err = time.Parse(time.RFC3339, f.at); err != nil {
			keep(fmt.Errorf("--at %q is not a time such as 2026-01-31T09:00:00Z or 2026-01-31T10:00:00+01:00", f.at))
		}
	}
	keep(checkParallel(command.Flags(), f.parallel))
	if f.timeout <= 0 {
		keep(fmt.Errorf("--timeout %s is out of range; valid choices: more than 0s", f.timeout))
	}
	keep(checkArtifacts(f.artifacts))
	return options, errors.Join(errs...)
}

// options lets a side's own flags win over those for both, and gates over values.
func (s sideFlags) options(flag string, both sideFlags, placeholders map[string]string) (given rehearse.SideOptions, err error) {
	if s.version == "" {
		return given, fmt.Errorf("give --%s VERSION", flag)
	}
	if given.Karpenter, err = rehearse.ParseRelease(s.version); err != nil {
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
