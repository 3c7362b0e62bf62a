package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/clusterdir"
)

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "down [NAME...]",
		Short: "End the clusters that up or run --keep left running",
		Long:  "Down ends the named clusters, or all that up and run --keep left running. It never touches those of a run in progress.",
		RunE: func(command *cobra.Command, names []string) error {
			kept, err := clusterdir.Kept()
			if err != nil {
				return brokenEnvironment(err)
			}
			for _, name := range names {
				if !slices.Contains(kept, name) {
					return badInput(fmt.Errorf("no cluster %q was left running; valid choices: %s", name, cmp.Or(strings.Join(kept, ", "), "none")))
				}
			}
			if len(kept) == 0 {
				fmt.Fprintln(command.OutOrStdout(), "no cluster was left running")
			}
			for _, name := range kept {
				if len(names) > 0 && !slices.Contains(names, name) {
					continue
				}
				if err := clusterdir.Stop(command.Context(), name); err != nil {
					return brokenEnvironment(err)
				}
				fmt.Fprintln(command.OutOrStdout(), "ended cluster", name)
			}
			return nil
		},
	}
}
