package cmd

import (
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
)

func cacheCommand() *cobra.Command {
	command := &cobra.Command{Use: "cache", Short: "List, warm or prune what plumbline has built", Args: cobra.NoArgs, RunE: listCache}
	command.AddCommand(&cobra.Command{Use: "list", Short: "List what is cached", Args: cobra.NoArgs, RunE: listCache}, warmCommand(), pruneCommand())
	return command
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.0f MiB", float64(bytes)/(1<<20)) }

func listCache(command *cobra.Command, _ []string) error {
	dir, err := build.CacheDir()
	if err != nil {
		return brokenEnvironment(err)
	}
	entries, err := build.Contents()
	if err != nil {
		return brokenEnvironment(err)
	}
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	var total int64
	for _, entry := range entries {
		state := "stale"
		if entry.Current {
			state = "current"
		}
		total += entry.Bytes
		fmt.Fprintf(table, "%s\t%8s\t%s\t%s\n", entry.Name, mebibytes(entry.Bytes), entry.Built.Format(time.DateOnly), state)
	}
	fmt.Fprintf(table, "%d entries, %s, in %s\n", len(entries), mebibytes(total), dir)
	return brokenEnvironment(table.Flush())
}

func warmCommand() *cobra.Command {
	var target targetFlags
	command := &cobra.Command{
		Use:   "warm",
		Short: "Build all that a run with the same flags needs, so that it needs no network",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			env, err := target.environment()
			if err != nil {
				return badInput(err)
			}
			if err := prepareOne(command.Context(), env, command.ErrOrStderr()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "the cache is warm for %s %s on Kubernetes %s, %s\n",
				env.Product().Name, env.Karpenter, env.Kubernetes, env.Cluster)
			return brokenEnvironment(err)
		},
	}
	target.declare(command.Flags(), environment.TypeLocal, environment.TypeKind)
	return command
}

func pruneCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use:   "prune",
		Short: "Remove what is stale: unfinished builds, those of checkouts, and those of other plumbline releases",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			var freed int64
			var kept error
			err := build.Prune(all, func(entry build.Entry) {
				freed += entry.Bytes
				fmt.Fprintln(command.OutOrStdout(), "removing", entry.Name)
				if entry.NodeImage != "" && docker.HasImage(ctx, entry.NodeImage) {
					if _, err := docker.Run(ctx, "image", "rm", "--", entry.NodeImage); err != nil {
						kept = errors.Join(kept, fmt.Errorf("the image %s stays in Docker: %w", entry.NodeImage, err))
					}
				}
			})
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), "freed", mebibytes(freed))
			}
			return brokenEnvironment(errors.Join(err, kept))
		},
	}
	command.Flags().BoolVar(&all, "all", false, "remove what is current too")
	return command
}
