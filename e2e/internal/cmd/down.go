package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
)

func downCommand() *cobra.Command {
	var kubeconfig, kubeContext string
	command := &cobra.Command{
		Use:   "down [NAME...]",
		Short: "End the clusters that up, run --keep or a killed run left running",
		Long: "Down ends the named clusters, or all that up, run --keep or a killed run left running. It never touches those of a run in progress.\n\n" +
			"With --kubeconfig it ends no cluster, but removes from that one all that any plumbline run has created there, and puts back Karpenter's settings.",
		RunE: func(command *cobra.Command, names []string) error {
			switch flags := command.Flags(); {
			case !flags.Changed("kubeconfig") && !flags.Changed("context"):
				return endClusters(command.Context(), names, command.OutOrStdout())
			case len(names) > 0 || kubeconfig == "":
				return badInput(errors.New("to clean up an existing cluster, give --kubeconfig FILE and no names"))
			}
			return removeLeftovers(command.Context(), kubeconfig, kubeContext, command.OutOrStdout())
		},
	}
	command.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig `file` of an existing cluster to clean up")
	command.Flags().StringVar(&kubeContext, "context", "", "the kubeconfig's `context` (default: its current one)")
	return command
}

func endClusters(ctx context.Context, names []string, out io.Writer) error {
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
		fmt.Fprintln(out, "no cluster was left running")
	}
	var errs []error
	for _, name := range kept {
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		// One that cannot be ended, as when Docker is down, does not keep the others running.
		if err := clusterdir.Stop(ctx, name); err != nil {
			errs = append(errs, fmt.Errorf("ending cluster %s: %w", name, err))
		} else {
			fmt.Fprintln(out, "ended cluster", name)
		}
	}
	return brokenEnvironment(errors.Join(errs...))
}

func removeLeftovers(ctx context.Context, kubeconfig, kubeContext string, out io.Writer) error {
	access, err := existing.ReadAccess(kubeconfig, kubeContext)
	if err != nil {
		return badInput(err)
	}
	restored, deleted, err := access.RemoveLeftovers(ctx)
	for _, deployment := range restored {
		fmt.Fprintln(out, "put back the settings of Deployment", deployment)
	}
	for _, object := range deleted {
		fmt.Fprintln(out, "deleted", object)
	}
	if err == nil {
		fmt.Fprintln(out, "nothing of plumbline's is left in the cluster")
	}
	return brokenEnvironment(err)
}
