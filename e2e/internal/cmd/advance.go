package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
)

// maxAdvance catches a slip of the unit, which would run for days.
const maxAdvance = 31 * 24 * time.Hour

func advanceCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:   "advance DURATION",
		Short: "Let time pass in a cluster from up --clock virtual",
		Long: "Advance moves a cluster's clock on, and returns when so much time has passed in it. Time is skipped only while every component waits, " +
			"so timers fire in turn, and Karpenter and Kubernetes do all that they would have done.",
		Example: "  plumbline advance 2h",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			by, err := time.ParseDuration(args[0])
			if err != nil || by <= 0 || by > maxAdvance {
				return badInput(fmt.Errorf("%q is not a time to let pass; valid choices: a duration such as 90s or 2h30m, up to %.0fh", args[0], maxAdvance.Hours()))
			}
			kept, err := environment.Reopen(name)
			if err != nil {
				return blame(err)
			}
			defer kept.Close()
			started := time.Now()
			now, err := kept.Advance(command.Context(), by)
			if !now.IsZero() {
				fmt.Fprintf(command.OutOrStdout(), "after %.1fs it is %s in cluster %s, which is %s ahead of this machine\n",
					time.Since(started).Seconds(), now.UTC().Format(time.RFC3339), name, time.Until(now).Round(time.Second))
			}
			return blame(err)
		},
	}
	command.Flags().StringVar(&name, "name", defaultCluster, "the cluster's name")
	return command
}
