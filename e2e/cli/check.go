package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	_ "time/tzdata" // --timezone must work in a container that has no zone files

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/fault"
	"github.com/plumbline/plumbline/e2e/internal/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// maxPoolNodes is far beyond any cluster, and keeps a percentage from overflowing.
const maxPoolNodes = 1_000_000

type checkFlags struct {
	paths, settings                              []string
	karpenter, aws, kubernetes, timezone, format string
	nodes                                        int
}

func checkCommand() *cobra.Command {
	var given checkFlags
	command := &cobra.Command{
		Use:   "check -f PATH...",
		Short: "Check manifests against a release, with no cluster",
		Long: "Check validates manifests against a release's own CRDs, reports removed APIs and known traps, and prints what each NodePool's budgets allow.\n\n" +
			"Exit codes: 0 no error, whatever the warnings; 1 an error; 2 the input cannot be read; 3 the release's CRDs cannot be had.",
		RunE: func(command *cobra.Command, more []string) error {
			options, err := given.options(more)
			if err != nil {
				return badInput(errors.New(text.Printable(err.Error())))
			}
			options.Source.Stdin, options.Progress = command.InOrStdin(), command.ErrOrStderr()
			report, err := checkUntilInterrupted(command.Context(), options)
			var unwritten error
			if given.format == "json" && (err == nil || len(report.Findings) > 0) {
				unwritten = report.WriteJSON(command.OutOrStdout())
			} else if err == nil {
				unwritten = report.WriteText(command.OutOrStdout())
			}
			switch {
			case fault.IsBadInput(err):
				return badInput(errors.New(text.Printable(err.Error())))
			case err != nil:
				return brokenEnvironment(errors.New(text.Printable(err.Error())))
			case report.Count(check.Error) > 0:
				return &exitError{exitFailed, unwritten}
			}
			return brokenEnvironment(unwritten)
		},
	}
	flags := command.Flags()
	flags.StringArrayVarP(&given.paths, "filename", "f", nil, "a file, a folder, or - for standard input; more `path`s may follow")
	flags.StringArrayVar(&given.settings, "set", nil, "`NAME=VALUE` for the placeholders ${NAME} and <<NAME>>; may be repeated")
	flags.StringVar(&given.karpenter, "karpenter", release.DefaultKarpenter, "Karpenter's `version`, or the path of a checkout")
	flags.StringVar(&given.aws, "aws-provider", "", "the AWS provider's `version`, or the path of a checkout (default: the one that goes with --karpenter)")
	flags.StringVar(&given.kubernetes, "kubernetes", release.DefaultKubernetes, "Kubernetes's `version`")
	flags.StringVar(&given.timezone, "timezone", "UTC", "the time `zone` of the week tables, such as Europe/Berlin or Local")
	flags.IntVar(&given.nodes, "nodes", 100, "the size of pool that the week tables assume")
	flags.StringVar(&given.format, "format", "text", "text or json")
	return command
}

// options takes the arguments as more paths, which is what a shell makes of -f *.yaml.
func (f checkFlags) options(more []string) (options check.Options, _ error) {
	errs := []error{oneOf("format", f.format, "text", "json")}
	keep := func(err error) { errs = append(errs, err) }
	var err error
	options.Source.Paths, options.Nodes = slices.Concat(f.paths, more), f.nodes
	if len(f.paths) == 0 || slices.Contains(options.Source.Paths, "") {
		keep(errors.New("give -f PATH: a file, a folder, or - for standard input"))
	}
	if f.nodes < 1 || f.nodes > maxPoolNodes {
		keep(fmt.Errorf("--nodes %d is out of range; valid choices: 1 to %d", f.nodes, maxPoolNodes))
	}
	if zone, err := time.LoadLocation(f.timezone); err != nil {
		keep(fmt.Errorf("--timezone %q is not known; valid choices: UTC, Local, or a name such as Europe/Berlin", f.timezone))
	} else {
		options.Now = time.Now().In(zone)
	}
	options.Source.Values, err = manifest.ParseValues(f.settings)
	keep(err)
	options.Karpenter, err = release.KWOK.Parse(f.karpenter)
	keep(err)
	options.Kubernetes, err = release.ParseKubernetes(f.kubernetes)
	keep(err)
	if f.aws != "" {
		options.AWS, err = release.AWS.Parse(f.aws)
		keep(err)
	}
	return options, errors.Join(errs...)
}

// checkUntilInterrupted does not wait for the check, which may be blocked on a terminal or a pipe.
func checkUntilInterrupted(ctx context.Context, options check.Options) (check.Report, error) {
	type outcome struct {
		report check.Report
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		report, err := check.Run(ctx, options)
		done <- outcome{report, err}
	}()
	select {
	case result := <-done:
		return result.report, result.err
	case <-ctx.Done():
		return check.Report{}, errors.New("interrupted")
	}
}
