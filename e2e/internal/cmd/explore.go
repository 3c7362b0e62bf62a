package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// maxExploring catches a slip of the unit.
	maxExploring = 7 * 24 * time.Hour
	// randomSeeds keeps a seed short enough to type.
	randomSeeds = 1_000_000_000
	seedsShown  = 10
)

type exploreFlags struct {
	flags *pflag.FlagSet
	runner.Exploration
	target                     targetFlags
	other                      provider.Controller
	workers                    int
	artifacts, replay, against string
}

func exploreCommand() *cobra.Command {
	var f exploreFlags
	command := &cobra.Command{
		Use:   "explore",
		Short: "Do random things to random clusters, and check the invariants",
		Long: "Explore generates NodePools, workloads, actions and faults from a seed. A case fails if it breaks an invariant, " +
			"or does not settle once the actions stop. One that fails is saved and shrunk.\n\n" +
			"Exit codes: 0 all passed, 1 a case failed or ended differently, 2 bad input, 3 the environment broke or the run was interrupted.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := f.config()
			config.Progress = command.ErrOrStderr()
			if err == nil {
				err = probe(command.Context(), &config)
			}
			if err == nil && config.Unusable == nil {
				err = f.suit(command.Context(), config)
			}
			if err == nil {
				config.Artifacts, err = openArtifacts(f.artifacts, f.Layout(config, f.artifacts))
			}
			if err != nil {
				return badInput(printable(err))
			}
			defer config.Artifacts.Close()
			f.Rerun = f.replayCommand
			explored, broken := runner.Explore(command.Context(), config, f.Exploration)
			broken = errors.Join(broken, f.print(command.OutOrStdout(), config.Env, explored))
			if len(explored.Differences) > 0 {
				return &exitError{exitFailed, broken}
			}
			return gate{}.outcomeOf(explored.Run, broken)
		},
	}
	f.flags = command.Flags()
	f.target.declare(f.flags, environment.TypeLocal)
	f.target.declareMutant(f.flags)
	f.target.declareClock(f.flags, "", clockUsage)
	f.target.declareCover(f.flags, true, "build Karpenter with Go's coverage, to vary the cases that reach new code")
	f.flags.BoolVar(&f.Sweep, "sweep", false, "play each case again with Karpenter killed after each of its writes, and with each watch held back from each action on")
	f.flags.StringVar(&f.against, "against", "", "play each case on this Karpenter `version` or checkout too, and report where they end differently")
	command.MarkFlagsMutuallyExclusive("sweep", "against")
	f.flags.Uint64Var(&f.Seed, "seed", 0, "the first case's seed `N`; each further case has the next (default: a random one)")
	f.flags.DurationVar(&f.Duration, "duration", 10*time.Minute, "how long to begin new cases, in real time; with 0, only the first is run")
	f.flags.DurationVar(&f.Shrinking, "shrink", 15*time.Minute, "how long to go on trying smaller cases after a failure")
	f.flags.StringVar(&f.replay, "replay", "", "run only the case that is saved in this `file`")
	f.flags.IntVarP(&f.workers, "parallel", "p", 0, "run up to `N` cases at a time, each on its own cluster (default: by the machine's cores and memory)")
	f.flags.StringVar(&f.artifacts, "artifacts", "artifacts", "`folder` for results and evidence; an earlier run's are replaced, but its failed cases stay")
	for _, searching := range []string{"seed", "duration", "shrink"} {
		command.MarkFlagsMutuallyExclusive("replay", searching)
	}
	return command
}

// config checks all flags, and reports every fault among them.
func (f *exploreFlags) config() (runner.Config, error) {
	env, err := f.target.environment()
	errs := []error{err, checkParallel(f.flags, f.workers), checkArtifacts(f.artifacts)}
	if f.against != "" {
		var err error
		if f.other, err = providers.Parse(providers.Named(env.Provider), f.against); err != nil {
			errs = append(errs, fmt.Errorf("--against: %w", err))
		}
	}
	for _, name := range []string{"duration", "shrink"} {
		if length, _ := f.flags.GetDuration(name); length < 0 || length > maxExploring {
			errs = append(errs, fmt.Errorf("--%s %s is out of range; valid choices: 0 to %.0fh", name, length, maxExploring.Hours()))
		}
	}
	if !f.flags.Changed("seed") {
		f.Seed = rand.Uint64N(randomSeeds)
	}
	env.Clusters = f.workers
	if f.flags.Changed("replay") {
		saved, err := explore.Load(f.replay)
		f.Replay, env.Clusters = &saved, lo.Ternary(f.Sweep || f.against != "", f.workers, 1)
		// There is nothing to vary.
		env.Cover = env.Cover && f.flags.Changed("cover")
		if err != nil {
			errs = append(errs, fmt.Errorf("--replay: %w", err))
		}
	}
	env.Proxy = true
	return runner.Config{Env: env}, errors.Join(errs...)
}

// suit takes a probed environment. It adds the other release, and refuses a saved case that either cannot run.
func (f *exploreFlags) suit(ctx context.Context, config runner.Config) (err error) {
	if f.against != "" {
		if f.Against, err = config.Env.Running(ctx, f.other, config.Progress); err != nil {
			return fmt.Errorf("--against: %w", err)
		}
		f.Against.Cover = false
	}
	if f.Replay != nil {
		if reason := f.Target(config.Env).Refuses(*f.Replay); reason != "" {
			return fmt.Errorf("--replay: the case %s", reason)
		}
	}
	return nil
}

func (f *exploreFlags) replayCommand(env *environment.Environment, file string) string {
	return fmt.Sprintf("%s explore --replay %s %s --artifacts %s",
		ownCommand(), shellescape.Quote(file), f.target.environmentFlags(env), shellescape.Quote(filepath.Join(f.artifacts, "rerun")))
}

func (f *exploreFlags) print(w io.Writer, env *environment.Environment, explored runner.Explored) error {
	cases := results.Run{Specs: explored.Cases}
	for _, result := range cases.Specs {
		if result.Status == results.Errored && result.Explanation != "" {
			fmt.Fprintln(w, result.Explanation)
		}
	}
	for _, finding := range explored.Findings {
		fmt.Fprintln(w, finding.Result.Explanation)
	}
	for _, finding := range explored.Findings {
		seeds := strings.Trim(fmt.Sprint(finding.Seeds[:min(len(finding.Seeds), seedsShown)]), "[]") + lo.Ternary(len(finding.Seeds) > seedsShown, " …", "")
		fmt.Fprintf(w, "%s: broken by %s (%s). The smallest has %s:\n  %s\n",
			finding.Rule, text.Counted(len(finding.Seeds), "seed"), seeds, finding.Smallest.Size(), text.Printable(f.Rerun(env, finding.File)))
	}
	for _, difference := range explored.Differences {
		sides := [2]string{"undisturbed", "with the fault"}
		if f.Against != nil {
			sides = [2]string{"on " + env.Karpenter, "on " + f.Against.Karpenter}
		}
		fmt.Fprintf(w, "%s ends differently:\n", difference.Name)
		for _, change := range difference.Changes {
			fmt.Fprintln(w, text.Printable(fmt.Sprintf("  %s: %s %s, %s %s", change.Name, change.A, sides[0], change.B, sides[1])))
		}
		fmt.Fprintln(w, " ", text.Printable(f.Rerun(env, difference.File)))
	}
	for _, remark := range explored.Remarks() {
		fmt.Fprintln(w, "note:", text.Printable(remark))
	}
	known := lo.Ternary(cases.Count(results.KnownIssue) > 0, ", "+text.Counted(cases.Count(results.KnownIssue), "known issue"), "")
	_, err := fmt.Fprintf(w, "%s: %d passed, %d failed, %d errored%s in %.0fs (%s, %s)\n", text.Counted(len(cases.Specs), "case"),
		cases.Count(results.Passed), cases.Count(results.Failed), cases.Count(results.Errored), known, explored.WallSeconds, strings.Join(explored.Releases(), ", "), explored.Cluster)
	return err
}
