package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

const defaultCluster = "plumbline"

type upFlags struct {
	settingsFlags
	target  targetFlags
	name    string
	restart bool
}

func upCommand() *cobra.Command {
	var f upFlags
	command := &cobra.Command{
		Use:     "up",
		Short:   "Start a cluster with Karpenter, and leave it running",
		Long:    "Up starts a cluster with Karpenter and its provider's NodeClass \"default\", and prints the shell commands that point kubectl at it.",
		Example: `  eval "$(plumbline up)"` + "\n  plumbline up --restart --feature-gates NodeRepair=true --setting BATCH_MAX_DURATION=2s",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if os.Getenv(release.GatesSetting) != "" {
				fmt.Fprintf(command.ErrOrStderr(), "note: Karpenter gets none of your environment, not even %s; use --feature-gates and --setting\n", release.GatesSetting)
			}
			if f.restart {
				return f.restartKarpenter(command.Context(), command.ErrOrStderr())
			}
			return f.up(command.Context(), command.OutOrStdout(), command.ErrOrStderr())
		},
	}
	flags := command.Flags()
	f.target.declare(flags, environment.TypeLocal, environment.TypeKind)
	f.target.declareClock(flags, results.RealClock, "real, or virtual for a clock that plumbline advance can move on")
	flags.BoolVar(&f.restart, "restart", false, "restart the Karpenter of a cluster that is up, with the given gates and settings and no others")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "restart" {
			command.MarkFlagsMutuallyExclusive("restart", flag.Name)
		}
	})
	flags.StringVar(&f.name, "name", defaultCluster, "the cluster's name")
	f.declare(flags)
	return command
}

func (f *upFlags) up(ctx context.Context, stdout, progress io.Writer) error {
	f.target.clock = cmp.Or(f.target.clock, string(results.RealClock))
	env, err := f.target.environment()
	given, settingsErr := f.read(env)
	if err := errors.Join(err, settingsErr, clusterdir.CheckName(f.name)); err != nil {
		return badInput(printable(err))
	}
	if err := prepareOne(ctx, env, progress); err != nil {
		return err
	}
	exports, err := startAndKeep(ctx, env, f.name, given, progress)
	if errors.Is(err, clusterdir.ErrExists) {
		return badInput(fmt.Errorf("the cluster %s %w; end it with `plumbline down %[1]s`, choose another --name, or add --restart", f.name, clusterdir.ErrExists))
	}
	if err == nil {
		_, err = fmt.Fprint(stdout, exports)
	}
	return blame(err)
}

func (f *upFlags) restartKarpenter(ctx context.Context, progress io.Writer) error {
	kept, err := environment.Reopen(f.name)
	if err != nil {
		return blame(err)
	}
	defer kept.Close()
	given, err := f.read(kept.Environment)
	if err != nil {
		return badInput(printable(err))
	}
	if err := kept.RestartKarpenter(ctx, given); err != nil {
		return blame(fmt.Errorf("%w\nthe cluster has no Karpenter until another --restart", blameSettings(err, given)))
	}
	fmt.Fprintf(progress, "Karpenter runs again in cluster %s\n", f.name)
	return nil
}

// prepareOne gets all that one cluster needs, and a kubectl for a local one.
func prepareOne(ctx context.Context, env *environment.Environment, progress io.Writer) error {
	env.Clusters, env.Kubectl = 1, true
	if err := env.Probe(ctx, progress); err != nil {
		return blame(err)
	}
	return blame(env.Build(ctx, progress))
}

func startAndKeep(ctx context.Context, env *environment.Environment, name string, given map[string]string, progress io.Writer) (exports string, _ error) {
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
	if err == nil && len(given) > 0 {
		err = cmp.Or(c.StopKarpenter(ctx), blameSettings(c.StartKarpenter(ctx, given), given))
	}
	if err == nil {
		err = env.Keep(c, name)
	}
	if err != nil {
		return "", errors.Join(err, c.Destroy(ctx))
	}
	fmt.Fprintf(progress, "cluster %s is ready after %.1fs, with %s %s on Kubernetes %s; `plumbline down` ends it\n",
		name, time.Since(started).Seconds(), env.Product().Name, env.Karpenter, env.Kubernetes)
	if env.VirtualClock {
		fmt.Fprintf(progress, "to skip time in it: %s advance 2h --name %s\n", ownCommand(), name)
	} else if env.Lacks.Supports(capability.KWOKProvider) {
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
