package cmd

import (
	"errors"
	"fmt"
	"io"
	"time"
	_ "time/tzdata" // --timezone must work in a container that has no zone files

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/check"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// maxPoolNodes is far beyond any cluster, and keeps a percentage from overflowing.
const maxPoolNodes = 1_000_000

type checkFlags struct {
	sourceFlags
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
			options, err := given.options(more, command.InOrStdin())
			if err != nil {
				return badInput(printable(err))
			}
			options.Progress = command.ErrOrStderr()
			report, err := untilInterrupted(command.Context(), func() (check.Report, error) { return check.Run(command.Context(), options) })
			var unwritten error
			if given.format == "json" && (err == nil || len(report.Findings) > 0) {
				unwritten = report.WriteJSON(command.OutOrStdout())
			} else if err == nil {
				unwritten = report.WriteText(command.OutOrStdout())
			}
			switch {
			case err != nil:
				return blame(printable(err))
			case report.Count(check.Error) > 0:
				return &exitError{exitFailed, unwritten}
			}
			return brokenEnvironment(unwritten)
		},
	}
	flags := command.Flags()
	given.declare(flags)
	flags.StringVar(&given.karpenter, "karpenter", release.DefaultKarpenter, "Karpenter's `version`, or the path of a checkout")
	flags.StringVar(&given.aws, "aws-provider", "", "the AWS provider's `version`, or the path of a checkout (default: the one that goes with --karpenter)")
	flags.StringVar(&given.kubernetes, "kubernetes", release.DefaultKubernetes, "Kubernetes's `version`")
	flags.StringVar(&given.timezone, "timezone", "UTC", "the time `zone` of the week tables, such as Europe/Berlin or Local")
	flags.IntVar(&given.nodes, "nodes", 100, "the NodePool size that the week tables assume")
	flags.StringVar(&given.format, "format", "text", "text or json")
	return command
}

func (f *checkFlags) options(more []string, stdin io.Reader) (options check.Options, _ error) {
	errs := []error{oneOf("format", f.format, "text", "json")}
	keep := func(err error) { errs = append(errs, err) }
	var err error
	options.Nodes = f.nodes
	options.Source, err = f.source(more, stdin)
	keep(err)
	if f.nodes < 1 || f.nodes > maxPoolNodes {
		keep(fmt.Errorf("--nodes %d is out of range; valid choices: 1 to %d", f.nodes, maxPoolNodes))
	}
	if zone, err := time.LoadLocation(f.timezone); err != nil {
		keep(fmt.Errorf("--timezone %q is not known; valid choices: UTC, Local, or a name such as Europe/Berlin", f.timezone))
	} else {
		options.Now = time.Now().In(zone)
	}
	options.Karpenter, err = providers.Parse(providers.Default(), f.karpenter)
	keep(err)
	options.Kubernetes, err = release.ParseKubernetes(f.kubernetes)
	keep(err)
	if f.aws != "" {
		options.AWS, err = providers.Parse(awsprovider.Provider, f.aws)
		keep(err)
	}
	return options, errors.Join(errs...)
}
