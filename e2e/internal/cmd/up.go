package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/site"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func upCommand() *cobra.Command {
	var target targetFlags
	var name string
	command := &cobra.Command{
		Use:     "up",
		Short:   "Start a cluster with Karpenter, and leave it running",
		Long:    "Up starts a cluster with Karpenter and its provider's node class \"default\", and prints the shell commands that point kubectl at it.",
		Example: `  eval "$(plumbline up)"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, progress := command.Context(), command.ErrOrStderr()
			place, err := target.site()
			if err := errors.Join(err, clusterdir.CheckName(name)); err != nil {
				return badInput(err)
			}
			if err := prepareOne(ctx, place, progress); err != nil {
				return err
			}
			exports, err := startAndKeep(ctx, place, name, progress)
			if errors.Is(err, clusterdir.ErrExists) {
				return badInput(fmt.Errorf("the cluster %s %w; end it with `plumbline down %[1]s`, or choose another --name", name, clusterdir.ErrExists))
			} else if err == nil {
				_, err = fmt.Fprint(command.OutOrStdout(), exports)
			}
			return brokenEnvironment(err)
		},
	}
	target.declare(command.Flags(), site.TypeLocal, site.TypeKind)
	command.Flags().StringVar(&name, "name", "plumbline", "the cluster's name")
	return command
}

// prepareOne gets all that one cluster needs, and a kubectl for a local one.
func prepareOne(ctx context.Context, place *site.Site, progress io.Writer) error {
	place.Clusters = 1
	if place.Local != nil {
		place.Local.Order.Kubectl = true
	}
	if err := place.Survey(ctx, progress); err != nil {
		return blame(err)
	}
	return blame(place.Build(ctx, progress))
}

func startAndKeep(ctx context.Context, place *site.Site, name string, progress io.Writer) (exports string, _ error) {
	started := time.Now()
	cluster, err := place.Open(ctx, name)
	if err != nil {
		return "", err
	}
	exports, asExisting := "export KUBECONFIG="+shellescape.Quote(cluster.GetKubeconfig())+"\n", flagsAsExisting(cluster)
	api, err := kube.NewClient(cluster.KubernetesRestConfig())
	if err = cmp.Or(context.Cause(cluster.Alive()), err); err == nil {
		err = api.Create(ctx, cluster.Terms(nil).NodeClass())
	}
	if err == nil {
		err = cluster.Keep()
	}
	if err != nil {
		return "", errors.Join(err, cluster.Destroy(ctx))
	}
	fmt.Fprintf(progress, "cluster %s is ready after %.1fs, with %s %s on Kubernetes %s; `plumbline down` ends it\n",
		name, time.Since(started).Seconds(), release.Provider(place.Provider).Product(), place.Karpenter, place.Kubernetes)
	if !place.OnAWS() {
		fmt.Fprintf(progress, "to run specs on it: %s run %s\n", ownCommand(), asExisting)
	}
	if dir := kubectlDir(place); dir != "" {
		exports += "export PATH=" + shellescape.Quote(dir) + ":\"$PATH\"\n"
	}
	return exports, nil
}

func flagsAsExisting(cluster site.Cluster) string {
	flags := "--cluster existing --kubeconfig " + shellescape.Quote(cluster.GetKubeconfig())
	if audited, ok := cluster.(interface{ AuditLog() string }); ok {
		flags += " --audit-log " + shellescape.Quote(audited.AuditLog())
	}
	if outside, ok := cluster.(interface{ KarpenterMetricsURL() string }); ok {
		flags += " --metrics-url " + outside.KarpenterMetricsURL()
	}
	return flags
}

// kubectlDir returns the folder of a kubectl that matches the cluster, or "".
func kubectlDir(place *site.Site) string {
	if place.Local != nil {
		dir := cmp.Or(place.Local.Binaries.Kubectl, place.Local.Binaries.ControlPlane)
		if _, err := os.Stat(filepath.Join(dir, "kubectl")); err == nil {
			return dir
		}
	}
	return build.CachedKubectl(place.Kubernetes)
}
