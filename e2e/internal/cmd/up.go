package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

func upCommand() *cobra.Command {
	var target targetFlags
	var name string
	command := &cobra.Command{
		Use:     "up",
		Short:   "Start a cluster with Karpenter, and leave it running",
		Long:    "Up starts a cluster with Karpenter and its provider's NodeClass \"default\", and prints the shell commands that point kubectl at it.",
		Example: `  eval "$(plumbline up)"`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, progress := command.Context(), command.ErrOrStderr()
			env, err := target.environment()
			if err := errors.Join(err, clusterdir.CheckName(name)); err != nil {
				return badInput(err)
			}
			if err := prepareOne(ctx, env, progress); err != nil {
				return err
			}
			exports, err := startAndKeep(ctx, env, name, progress)
			if errors.Is(err, clusterdir.ErrExists) {
				return badInput(fmt.Errorf("the cluster %s %w; end it with `plumbline down %[1]s`, or choose another --name", name, clusterdir.ErrExists))
			} else if err == nil {
				_, err = fmt.Fprint(command.OutOrStdout(), exports)
			}
			return brokenEnvironment(err)
		},
	}
	target.declare(command.Flags(), environment.TypeLocal, environment.TypeKind)
	command.Flags().StringVar(&name, "name", "plumbline", "the cluster's name")
	return command
}

// prepareOne gets all that one cluster needs, and a kubectl for a local one.
func prepareOne(ctx context.Context, env *environment.Environment, progress io.Writer) error {
	env.Clusters, env.Kubectl = 1, true
	if err := env.Probe(ctx, progress); err != nil {
		return blame(err)
	}
	return blame(env.Build(ctx, progress))
}

func startAndKeep(ctx context.Context, env *environment.Environment, name string, progress io.Writer) (exports string, _ error) {
	started := time.Now()
	c, err := env.Open(ctx, name)
	if err != nil {
		return "", err
	}
	exports, asExisting := "export KUBECONFIG="+shellescape.Quote(c.GetKubeconfig())+"\n", flagsAsExisting(c)
	api, err := kube.NewClient(c.KubernetesRestConfig())
	if err = cmp.Or(context.Cause(c.Alive()), err); err == nil {
		err = api.Create(ctx, c.Isolation(nil).NodeClass())
	}
	if err == nil {
		err = c.Keep()
	}
	if err != nil {
		return "", errors.Join(err, c.Destroy(ctx))
	}
	fmt.Fprintf(progress, "cluster %s is ready after %.1fs, with %s %s on Kubernetes %s; `plumbline down` ends it\n",
		name, time.Since(started).Seconds(), env.Product().Name, env.Karpenter, env.Kubernetes)
	if env.Lacks.Supports(capability.KWOKProvider) {
		fmt.Fprintf(progress, "to run specs on it: %s run %s\n", ownCommand(), asExisting)
	}
	if dir := env.KubectlDir(); dir != "" {
		exports += "export PATH=" + shellescape.Quote(dir) + ":\"$PATH\"\n"
	}
	return exports, nil
}

func flagsAsExisting(c cluster.Cluster) string {
	words := []string{"--cluster", environment.TypeExisting, "--kubeconfig", c.GetKubeconfig(), "--audit-log", c.AuditLog()}
	if url := c.KarpenterMetricsURL(); url != "" {
		words = append(words, "--metrics-url", url)
	}
	return shellescape.QuoteCommand(words)
}
