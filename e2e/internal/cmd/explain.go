package cmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/rehearse"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func explainCommand() *cobra.Command {
	var (
		world  worldFlags
		side   sideFlags
		format string
	)
	command := &cobra.Command{
		Use:   "explain -f EXPORT [NODE...]",
		Short: "Say why each node of an export is still there",
		Long: "Explain loads an export of your cluster into the real controller, and names for each node what holds it, with the fix.\n\n" +
			"Exit codes: 0 it has answered; 2 bad input; 3 the environment broke, or the controller crashed.",
		RunE: func(command *cobra.Command, nodes []string) error {
			options := rehearse.Options{World: plan.Options{Snapshot: true}}
			var sourceErr, sideErr error
			options.Source, sourceErr = world.source(nil, command.InOrStdin())
			side.version = cmp.Or(side.version, semver.MajorMinor(release.DefaultKarpenter))
			options.From, sideErr = side.options("karpenter", sideFlags{}, options.Source.Values)
			options.To = options.From
			if err := errors.Join(sourceErr, sideErr, world.fill(command, &options), oneOf("format", format, "text", "json")); err != nil {
				return badInput(printable(err))
			}
			rehearsal, err := untilInterrupted(command.Context(), func() (*rehearse.Rehearsal, error) { return rehearse.Prepare(command.Context(), options) })
			if err != nil {
				return blame(printable(err))
			}
			explained, err := rehearsal.Explain(command.Context(), nodes)
			if err != nil {
				return blame(printable(err))
			}
			if format == "json" {
				encoder := json.NewEncoder(command.OutOrStdout())
				encoder.SetIndent("", "  ")
				err = encoder.Encode(explained)
			} else {
				_, err = io.WriteString(command.OutOrStdout(), explained.Text())
			}
			if err != nil {
				return brokenEnvironment(err)
			}
			return nil
		},
	}
	flags := command.Flags()
	world.declare(flags)
	flags.Lookup("filename").Usage = "a file, a folder, or - for standard input, as a `path`; may be repeated"
	side.declare(flags, "the controller")
	flags.StringVar(&side.version, "karpenter", "", "the `version` of Karpenter that you run, or the path of a checkout (default: the newest known)")
	flags.StringVar(&format, "format", "text", "text or json")
	return command
}
