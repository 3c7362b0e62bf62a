package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/cluster/local"
	"github.com/plumbline/plumbline/e2e/internal/attempt"
	"github.com/plumbline/plumbline/e2e/internal/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
)

func upCommand() *cobra.Command {
	var target targetFlags
	var name string
	command := &cobra.Command{
		Use:     "up",
		Short:   "Start a cluster with Karpenter, and leave it running",
		Long:    "Up starts a cluster with Karpenter and the KWOKNodeClass \"default\", and prints the shell commands that point kubectl at it.",
		Example: `  eval "$(plumbline up)"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, progress := command.Context(), command.ErrOrStderr()
			karpenter, kubernetes, err := target.versions()
			if err := errors.Join(err, clusterdir.CheckName(name)); err != nil {
				return badInput(err)
			}
			binaries, err := toolchain.Binaries{}.Complete(ctx, kubernetes, karpenter, progress)
			if err != nil {
				return brokenEnvironment(err)
			}
			started := time.Now()
			cluster := local.NewProvider()
			cluster.WithName(name).WithVersion(kubernetes).WithOpts(local.WithKarpenterBuild(binaries.Karpenter))
			kubeconfig, err := startAndKeep(ctx, cluster)
			if errors.Is(err, clusterdir.ErrExists) {
				return badInput(fmt.Errorf("the cluster %s %w; end it with `plumbline down %[1]s`, or choose another --name", name, clusterdir.ErrExists))
			} else if err != nil {
				return brokenEnvironment(err)
			}
			fmt.Fprintf(progress, "cluster %s is ready after %.1fs, with Karpenter %s on Kubernetes %s; `plumbline down` ends it\n",
				name, time.Since(started).Seconds(), karpenter, kubernetes)
			_, err = fmt.Fprintf(command.OutOrStdout(), "export KUBECONFIG=%s\nexport PATH=%s:\"$PATH\"\n",
				text.ShellWord(kubeconfig), text.ShellWord(binaries.ControlPlane))
			return brokenEnvironment(err)
		},
	}
	target.declare(command.Flags())
	command.Flags().StringVar(&name, "name", "plumbline", "the cluster's name")
	return command
}

func startAndKeep(ctx context.Context, cluster *local.Cluster) (string, error) {
	kubeconfig, err := cluster.Create(ctx)
	if err != nil {
		return "", err
	}
	api, err := kube.NewClient(cluster.KubernetesRestConfig())
	if err == nil {
		err = api.Create(ctx, attempt.NewNodeClass())
	}
	if err == nil {
		err = cluster.Keep()
	}
	if err != nil {
		return "", errors.Join(err, cluster.Destroy(ctx))
	}
	return kubeconfig, nil
}
