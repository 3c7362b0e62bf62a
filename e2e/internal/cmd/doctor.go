package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster/doctor"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

func doctorCommand() *cobra.Command {
	var target targetFlags
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check what each type of cluster needs",
		Long: "Doctor checks what a run with the same flags needs, and builds, pulls and changes nothing. It exits with 3 if something is missing.\n" +
			"Without --cluster it reports on every type, and its exit code is that for local.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, out := command.Context(), command.OutOrStdout()
			env, err := target.environment()
			if err != nil {
				return badInput(err)
			}
			show := func(cluster string, findings []doctor.Finding) (fit bool) {
				fit = true
				fmt.Fprintln(out, cluster)
				for _, finding := range findings {
					fit = fit && finding.Level != doctor.Missing
					fmt.Fprintf(out, "  %-8s %s\n", finding.Level, strings.ReplaceAll(text.Printable(finding.Text), "\n", "\n           "))
				}
				return fit
			}
			fit := show(env.Cluster, env.Examine(ctx))
			if !command.Flags().Changed("cluster") {
				target.cluster = environment.TypeKind
				onKind, _ := target.environment() // only flags that were meant for local can be at fault
				show(onKind.Cluster, onKind.Examine(ctx))
				show(environment.TypeExisting, []doctor.Finding{{Level: doctor.Note, Text: "checked only with --cluster existing --kubeconfig FILE"}})
			}
			if !fit {
				return brokenEnvironment(errors.New("something that --cluster " + env.Cluster + " needs is missing"))
			}
			return nil
		},
	}
	target.declare(command.Flags(), clusterTypes...)
	return command
}
