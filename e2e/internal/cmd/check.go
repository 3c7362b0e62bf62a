package cmd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
	_ "time/tzdata" // --timezone must work in a container that has no zone files

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// maxPoolNodes is far beyond any cluster, and keeps a percentage from overflowing.
const maxPoolNodes = 1_000_000

type checkFlags struct {
	sourceFlags
	karpenter, aws, from, kubernetes, timezone, format, failOn, config string
	values                                                             []string
	nodes                                                              int
	verbose                                                            bool
}

func checkCommand() *cobra.Command {
	var given checkFlags
	command := &cobra.Command{
		Use:   "check -f PATH...",
		Short: "Check manifests against a release, with no cluster",
		Long: "Check reads a repository's manifests, overlays and charts. It reports what a release would refuse, pods that get no node, known traps, and what an upgrade changes.\n\n" +
			"Exit codes: 0 nothing as severe as --fail-on; 1 such a finding; 2 the input cannot be read, or has nothing to check; 3 the release's CRDs cannot be had.",
		RunE: func(command *cobra.Command, more []string) error {
			options, err := given.options(more, command.InOrStdin())
			if err != nil {
				return badInput(printable(err))
			}
			options.Progress = command.ErrOrStderr()
			report, err := untilInterrupted(command.Context(), func() (check.Report, error) { return check.Run(command.Context(), options) })
			var unwritten error
			if err == nil || errors.Is(err, check.ErrNothingChecked) && len(report.LeftOut)+len(report.NotChecked) > 0 || given.format != "text" && len(report.Findings) > 0 {
				unwritten = given.write(&report, command.OutOrStdout())
			}
			switch {
			case err != nil:
				return blame(printable(err))
			case report.Fails(check.Severity(given.failOn)):
				return &exitError{exitFailed, unwritten}
			}
			return brokenEnvironment(unwritten)
		},
	}
	flags := command.Flags()
	given.declare(flags)
	flags.StringArrayVar(&given.values, "values", nil, "a `file` of values for Karpenter's Helm chart; may be repeated, and the later wins")
	flags.StringVar(&given.karpenter, "karpenter", "", "Karpenter's or the AWS provider's `version`, or the path of a checkout of Karpenter (default "+release.DefaultKarpenter+")")
	flags.StringVar(&given.aws, "aws-provider", "", "the AWS provider's `version`, or the path of a checkout (default: the one that goes with --karpenter)")
	flags.StringVar(&given.from, "from", "", "the `version` that you upgrade from, from 0.36; adds what changes on the way")
	flags.StringVar(&given.kubernetes, "kubernetes", release.DefaultKubernetes, "Kubernetes's `version`, from 1.29")
	flags.StringVar(&given.timezone, "timezone", "UTC", "the time `zone` of the week tables, such as Europe/Berlin or Local")
	flags.IntVar(&given.nodes, "nodes", 100, "the NodePool size that the week tables assume")
	flags.StringVar(&given.format, "format", "text", "text, json, sarif or github")
	flags.StringVar(&given.failOn, "fail-on", string(check.Error), "the least `severity` that gives exit code 1: error, warning or note")
	flags.StringVar(&given.config, "config", "", "a `file` of findings to ignore and paths to exclude (default: "+check.ConfigFile+", here or in a folder that is checked)")
	flags.BoolVarP(&given.verbose, "verbose", "v", false, "list all that is left out or ignored")
	return command
}

func (f *checkFlags) write(report *check.Report, out io.Writer) error {
	switch f.format {
	case "json":
		return report.WriteJSON(out)
	case "sarif":
		return report.WriteSARIF(out)
	case "github":
		return report.WriteGitHub(out)
	}
	return report.WriteText(out, f.verbose)
}

func (f *checkFlags) options(more []string, stdin io.Reader) (options check.Options, _ error) {
	errs := []error{oneOf("format", f.format, "text", "json", "sarif", "github"), oneOf("fail-on", f.failOn, "error", "warning", "note")}
	keep := func(err error) { errs = append(errs, err) }
	var err error
	options.Nodes, options.Values = f.nodes, f.values
	// A chart's values can be checked by themselves.
	if options.Source, err = f.source(more, stdin); len(f.values) == 0 || !errors.Is(err, errNoSource) || len(more) > 0 {
		keep(err)
	}
	if f.nodes < 1 || f.nodes > maxPoolNodes {
		keep(fmt.Errorf("--nodes %d is out of range; valid choices: 1 to %d", f.nodes, maxPoolNodes))
	}
	if zone, err := time.LoadLocation(f.timezone); err != nil {
		keep(fmt.Errorf("--timezone %q is not known; valid choices: UTC, Local, or a name such as Europe/Berlin", f.timezone))
	} else {
		options.Now = time.Now().In(zone)
	}
	options.Kubernetes, err = release.ParseAnyKubernetes(f.kubernetes)
	keep(err)
	keep(f.releases(&options))
	if path := f.configFile(options.Source.Paths); path != "" {
		options.Config, err = check.ReadConfig(path)
		keep(err)
	}
	return options, errors.Join(errs...)
}

func (f *checkFlags) configFile(checked []string) string {
	candidates := lo.Map(append(slices.Clone(checked), "."), func(dir string, _ int) string { return filepath.Join(dir, check.ConfigFile) })
	return lo.CoalesceOrEmpty(f.config, lo.FindOrElse(candidates, "", func(path string) bool {
		_, err := os.Stat(path)
		return err == nil
	}))
}

// releases takes a number as its user means it: most know only the AWS provider's, whose patches are not the core's.
func (f *checkFlags) releases(options *check.Options) error {
	core, aws := release.Core(), awsprovider.Provider.Product()
	karpenter, karpenterErr := anyRelease(providers.Default(), lo.CoalesceOrEmpty(f.karpenter, release.DefaultKarpenter))
	var awsErr error
	switch {
	case f.aws != "":
		if options.AWS, awsErr = anyRelease(awsprovider.Provider, f.aws); f.karpenter == "" && core.OfMinor(options.AWS.Version) != "" {
			karpenter.Version = core.OfMinor(options.AWS.Version)
		}
	case release.IsFullVersion(f.karpenter) && aws.Has(karpenter.Version):
		options.AWS = provider.ControllerOf(awsprovider.Provider, karpenter.Version)
	case karpenter.Version != "" && aws.OfMinor(karpenter.Version) != "" && semver.MajorMinor(karpenter.Version) != "v1.0":
		options.AWS = provider.ControllerOf(awsprovider.Provider, aws.OfMinor(karpenter.Version))
	}
	if aws.Has(karpenter.Version) && !core.Has(karpenter.Version) {
		karpenter.Version = core.OfMinor(karpenter.Version)
	}
	options.Karpenter = karpenter
	if err := errors.Join(karpenterErr, awsErr); err != nil || f.from == "" {
		return err
	}
	from, err := core.ParseAny(f.from, "0.36")
	switch to := release.Expected(karpenter.Version); {
	case err == nil && from == "":
		err = fmt.Errorf("--from %q is not a version, such as 1.6", f.from)
	case semver.Compare(semver.MajorMinor(from), semver.MajorMinor(to)) > 0:
		err = fmt.Errorf("--from %s is newer than Karpenter %s; give the newer one as --karpenter", f.from, to)
	}
	options.From = from
	return err
}

func anyRelease(p provider.Provider, input string) (provider.Controller, error) {
	version, err := p.Product().ParseAny(input, "1.0")
	if err == nil && version == "" {
		return providers.Parse(p, input)
	}
	return provider.ControllerOf(p, version), err
}
