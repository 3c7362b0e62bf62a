package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/rehearse"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// longestDuration takes hours to let pass.
const longestDuration = 31 * 24 * time.Hour

type rehearseFlags struct {
	worldFlags
	both, from, to      sideFlags
	toFiles, drills     []string
	schedule, artifacts string
	parallel            int
	duration, timeout   time.Duration
}

func rehearseCommand() *cobra.Command {
	given := rehearseFlags{from: sideFlags{prefix: "from-"}, to: sideFlags{prefix: "to-"}}
	command := &cobra.Command{
		Use:   "rehearse -f PATH... [--from VERSION --to VERSION] [--to-files PATH]",
		Short: "Rehearse an upgrade, or a change of your manifests",
		Long: "Rehearse runs your NodePools, workloads and PDBs on one release of Karpenter, and then upgrades it in place, applies other manifests, or both. " +
			"It compares that with a cluster which stays as it was, through some drills or a day of running.\n\n" +
			"Exit codes: 0 the second side is no worse; 1 it is worse, or either controller crashed; 2 bad input, or nothing to run; 3 the environment broke, or a cluster did not settle.",
		RunE: func(command *cobra.Command, more []string) error {
			options, err := given.options(command, more)
			if err != nil {
				return badInput(printable(err))
			}
			rehearsal, err := untilInterrupted(command.Context(), func() (*rehearse.Rehearsal, error) { return rehearse.Prepare(command.Context(), options) })
			if err != nil {
				return blame(printable(err))
			}
			folder, err := openArtifacts(given.artifacts, rehearsal.Layout())
			if err != nil {
				return badInput(err)
			}
			defer folder.Close()
			result, broken := rehearsal.Run(command.Context(), folder)
			_, unwritten := io.WriteString(command.OutOrStdout(), result.Text())
			fmt.Fprintf(command.ErrOrStderr(), "\n%s; report.html, summary.md and %s are in %s\n", text.Printable(result.Summary), results.RehearsalFile, text.Printable(given.artifacts))
			return outcomeOfRehearsal(result.Verdict, printable(errors.Join(broken, unwritten)))
		},
	}
	flags := command.Flags()
	given.declare(flags)
	flags.StringVar(&given.from.version, "from", "", "the `version` of Karpenter that you run, or the path of a checkout")
	flags.StringVar(&given.to.version, "to", "", "the `version` to upgrade to, or the path of a checkout")
	for whose, side := range map[string]*sideFlags{"both releases": &given.both, "--from alone": &given.from, "--to alone": &given.to} {
		side.declare(flags, whose)
	}
	flags.StringArrayVar(&given.toFiles, "to-files", nil, "the `path` of the manifests that are to take the place of those of -f; may be repeated")
	flags.StringSliceVar(&given.drills, "drills", nil, "some of `expire,drift,scale-down`, or none (default: all, but none with --duration)")
	flags.DurationVar(&given.duration, "duration", 0, "let both sides run for so long, such as 24h, and compare their cost and churn")
	flags.StringVar(&given.schedule, "schedule", "", "a `file` that scales workloads during --duration")
	for name, flag := range given.timings() {
		flags.DurationVar(flag.value, name, *flag.value, flag.usage)
	}
	flags.StringVar(&given.artifacts, "artifacts", filepath.Join("artifacts", "rehearsal"), "`folder` for results and evidence; an earlier run's are replaced")
	flags.IntVarP(&given.parallel, "parallel", "p", 0, "run up to `N` clusters at a time (default: by the machine and the number of pods)")
	flags.DurationVar(&given.timeout, "timeout", 0, "how long the set-up, the upgrade and each drill may take to settle, on the cluster's clock (default: 24h, or on the real clock 30m)")
	return command
}

// outcomeOfRehearsal ranks a worse release above a broken environment, as a run ranks a failure.
func outcomeOfRehearsal(verdict rehearse.Verdict, broken error) error {
	switch {
	case verdict == rehearse.Worse || verdict == rehearse.Crashed:
		return &exitError{exitFailed, broken}
	case broken != nil:
		return blame(broken)
	case verdict == rehearse.Inconclusive:
		return &exitError{code: exitBroken}
	case verdict == rehearse.NothingRan:
		return &exitError{code: exitBadInput}
	}
	return nil
}

type timingFlag struct {
	value *time.Duration
	usage string
	// most is for a boot within Karpenter's 15 minutes, and otherwise only a bound on sense.
	most time.Duration
}

func (f *rehearseFlags) timings() map[string]timingFlag {
	return map[string]timingFlag{
		"boot-time":  {&f.timing.Boot, "how long a node takes from its launch until it is ready", 14 * time.Minute},
		"taint-time": {&f.timing.Taints, "how long a node's startup taints stay after that", time.Hour},
		"ready-time": {&f.timing.Ready, "how long a pod takes to turn ready, unless a probe's initialDelaySeconds is longer", time.Hour},
		"job-time":   {&f.timing.Job, "how long a CronJob's pod runs, if that is at most half of the time between two runs", 24 * time.Hour},
	}
}

// options checks all flags, and reports every fault among them.
func (f *rehearseFlags) options(command *cobra.Command, more []string) (rehearse.Options, error) {
	options := rehearse.Options{Parallel: f.parallel, Timeout: f.timeout, Duration: f.duration}
	var errs []error
	keep := func(err error) { errs = append(errs, err) }
	var err error
	options.Source, err = f.source(more, command.InOrStdin())
	keep(err)
	if len(f.toFiles) > 0 && err == nil {
		options.Changed, err = f.changed(more, options.Source)
		keep(err)
	}
	// Where there is something else to compare, one release will do.
	if len(f.toFiles) > 0 || f.duration != 0 {
		f.from.version = cmp.Or(f.from.version, f.to.version, semver.MajorMinor(release.DefaultKarpenter))
		f.to.version = cmp.Or(f.to.version, f.from.version)
	}
	options.From, err = f.from.options("from", f.both, options.Source.Values)
	keep(err)
	if options.To, err = f.to.options("to", f.both, options.Source.Values); err != nil && fmt.Sprint(err) != fmt.Sprint(errs[len(errs)-1]) {
		keep(err)
	}
	keep(f.fill(command, &options))
	options.Drills, err = f.chooseDrills(command.Flags().Changed("drills"))
	keep(err)
	if f.schedule != "" && f.duration == 0 {
		keep(errors.New("--schedule scales workloads during --duration; give that too"))
	} else if f.schedule != "" {
		options.World.Schedule, err = plan.ReadSchedule(f.schedule)
		keep(err)
	}
	for _, name := range slices.Sorted(maps.Keys(f.timings())) {
		flag := f.timings()[name]
		keep(checkDuration(command, name, *flag.value, 0, flag.most))
		if command.Flags().Changed(name) && !options.Env.VirtualClock {
			keep(fmt.Errorf("--%s needs the virtual clock, and this rehearsal has the real one", name))
		}
	}
	keep(checkDuration(command, "duration", f.duration, time.Minute, longestDuration))
	keep(checkParallel(command.Flags(), f.parallel))
	if command.Flags().Changed("timeout") && f.timeout <= 0 {
		keep(fmt.Errorf("--timeout %s is out of range; valid choices: more than 0s", f.timeout))
	}
	keep(checkArtifacts(f.artifacts))
	return options, errors.Join(errs...)
}

func checkDuration(command *cobra.Command, flag string, value, least, most time.Duration) error {
	if command.Flags().Changed(flag) && (value < least || value > most) {
		return fmt.Errorf("--%s %s is out of range; valid choices: %s to %s", flag, value, text.Duration(least), lo.Ternary(most > 24*time.Hour, fmt.Sprintf("%.0fh", most.Hours()), text.Duration(most)))
	}
	return nil
}

func (f *rehearseFlags) changed(more []string, old repository.Source) (repository.Source, error) {
	switch {
	case len(more) > 0:
		return repository.Source{}, fmt.Errorf("%s could belong to -f or to --to-files; give the flag before each path, or name a folder", more[0])
	case slices.Contains(f.toFiles, ""):
		return repository.Source{}, errors.New("--to-files is empty; give a file, a folder, or - for standard input")
	case slices.Contains(f.toFiles, "-") && slices.Contains(old.Paths, "-"):
		return repository.Source{}, errors.New("only one of -f and --to-files can be standard input")
	}
	changed := f.sourceFlags
	changed.paths = f.toFiles
	return changed.source(nil, old.Stdin)
}

func (f *rehearseFlags) chooseDrills(given bool) ([]trial.Drill, error) {
	chosen := lo.Map(f.drills, func(name string, _ int) trial.Drill { return trial.Drill(strings.TrimSpace(name)) })
	switch {
	case !given:
		return lo.Ternary(f.duration == 0, trial.Drills(), nil), nil
	case slices.Equal(chosen, []trial.Drill{trial.None}):
		return nil, nil
	case len(chosen) == 0 || !lo.Every(trial.Drills(), chosen):
		return nil, fmt.Errorf("--drills %q is not a list of drills; valid choices: some of expire, drift and scale-down, or else none", strings.Join(f.drills, ","))
	}
	return chosen, nil
}
