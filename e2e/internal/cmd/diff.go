package cmd

import (
	"encoding/json"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/results/diff"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

func diffCommand() *cobra.Command {
	var format string
	var all bool
	command := &cobra.Command{
		Use:   "diff DIR_A DIR_B",
		Short: "Say what Karpenter does differently between two runs",
		Long: "Diff compares two artifacts folders: verdicts, what the specs asserted, metric names and labels, conditions, event reasons, the AWS actions called, and CRDs.\n\n" +
			"Exit codes: 0 no difference in what could be compared; 1 a difference; 2 a folder cannot be used, or no spec has a verdict in both.",
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, dirs []string) error {
			if err := oneOf("format", format, "text", "json"); err != nil {
				return badInput(err)
			}
			comparison, err := diff.Compare(command.Context(), dirs[0], dirs[1])
			if command.Context().Err() != nil {
				return brokenEnvironment(errors.New("interrupted"))
			} else if err != nil {
				return badInput(errors.New(text.Printable(err.Error())))
			}
			if err := printComparison(command.OutOrStdout(), comparison, format, all); err != nil {
				return brokenEnvironment(err)
			}
			if len(comparison.Differences) > 0 {
				return &exitError{code: exitFailed}
			}
			return nil
		},
	}
	command.Flags().StringVar(&format, "format", "text", "text or json")
	command.Flags().BoolVar(&all, "all", false, "list what may be chance even if nothing else differs, and every spec that was not compared")
	return command
}

func printComparison(w io.Writer, comparison diff.Comparison, format string, all bool) error {
	if format == "text" {
		_, err := io.WriteString(w, comparison.Text(all))
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(comparison)
}
