package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/conformance"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// maxRepeat is far beyond any useful run; it catches a slip before memory does.
const maxRepeat = 1000

type runFlags struct {
	selectionFlags
	target targetFlags
	gate
	workers, repeat   int
	artifacts, expect string
	keep              bool
	upgradeFrom       string
}

func (f *runFlags) declare(flags *pflag.FlagSet, defaultSuite string) {
	f.selectionFlags.declare(flags, defaultSuite)
	f.target.declare(flags, clusterTypes...)
	f.target.declareMutant(flags)
	f.target.declareClock(flags, "", clockUsage)
	flags.IntVarP(&f.workers, "parallel", "p", 0, "run up to `N` specs at a time, each on its own cluster (default: by the machine's cores and memory)")
	flags.IntVar(&f.repeat, "repeat", 1, "run each spec `N` times")
	flags.StringVar(&f.artifacts, "artifacts", "artifacts", "`folder` for results and evidence; an earlier run's are replaced")
	flags.BoolVar(&f.keep, "keep", false, "leave a failed spec's cluster running, and print its kubeconfig")
	flags.BoolVar(&f.failOnSkip, "fail-on-skip", false, "exit with 1 if any spec is skipped")
	flags.StringVar(&f.expect, "expect", "", "a YAML `file` with a line \"id: status\" for each spec; any change from it gives exit code 1")
	flags.StringVar(&f.upgradeFrom, "upgrade-from", "", "the older Karpenter or Kubernetes `version` that upgrade specs start on; without --suite and --focus, just those run")
}

// config checks all flags, and reports every fault among them.
func (f *runFlags) config() (runner.Config, error) {
	env, targetErr := f.target.environment()
	specs, selectionErr := f.planUpgrade(env)
	errs := []error{targetErr, checkParallel(f.flags, f.workers), checkArtifacts(f.artifacts)}
	if f.repeat < 1 || f.repeat > maxRepeat {
		errs = append(errs, fmt.Errorf("--repeat %d is out of range; valid choices: 1 to %d", f.repeat, maxRepeat))
	}
	if env.Shared && (f.workers > 1 || f.keep) {
		errs = append(errs, errors.New("on an existing cluster specs run one at a time and leave nothing behind, so -p and --keep do not apply"))
	}
	if f.keep && f.target.mutant != "" {
		errs = append(errs, errors.New("a mutant ends with the run, so --keep does not apply"))
	}
	if f.flags.Changed("expect") {
		var err error
		if f.expected, err = results.ReadExpectations(f.expect); err != nil {
			errs = append(errs, fmt.Errorf("--expect: %w", err))
		}
	}
	anyClock := lo.CountBy(specs, func(spec catalog.Spec) bool { return spec.AnyClock })
	env.VirtualClock, env.RealClockToo = env.VirtualClock && anyClock > 0, anyClock < len(specs)
	if f.target.clock == string(results.VirtualClock) && anyClock == 0 && len(specs) > 0 {
		errs = append(errs, fmt.Errorf("--clock virtual: the selected specs, such as %s, keep the real clock, as they do not set AnyClock", specs[0].ID))
	}
	env.Attempts = len(specs) * f.repeat
	env.Clusters = min(f.workers, env.Attempts)
	if len(specs) > 0 && specs[0].Scale {
		// One large cluster gets the machine, unless a number of clusters was asked for.
		env.AtScale, env.Clusters = true, max(env.Clusters, 1)
	}
	return runner.Config{Specs: specs, Env: env, Repeat: f.repeat, Keep: f.keep}, errors.Join(append(errs, selectionErr)...)
}

// probe returns only bad input. An environment that is broken still gets its results, so that an earlier run's cannot be taken for them.
func probe(ctx context.Context, config *runner.Config) error {
	err := config.Env.Probe(ctx, config.Progress)
	if usererr.IsBadInput(err) && ctx.Err() == nil {
		return err
	}
	config.Unusable = err
	return nil
}

func openArtifacts(path string, layout report.Layout) (*report.Folder, error) {
	folder, err := report.OpenFolder(path, layout)
	if err != nil {
		return nil, fmt.Errorf("--artifacts %s cannot be used: %w", path, err)
	}
	return folder, nil
}

// perform runs the specs into the artifacts folder that config has locked, and prints their results.
func (f *runFlags) perform(ctx context.Context, config runner.Config, stdout io.Writer) (results.Run, error) {
	config.Rerun = func(id string) string {
		// A folder of its own keeps the rerun from replacing this run's evidence.
		return fmt.Sprintf("%s run --focus %s %s --artifacts %s", ownCommand(), shellescape.Quote("^"+id+"$"),
			f.target.rerunFlags(config.Env, id), shellescape.Quote(filepath.Join(f.artifacts, "rerun")))
	}
	run, broken := runner.Run(ctx, config)
	return run, errors.Join(broken, report.Print(stdout, run))
}

func runCommand() *cobra.Command {
	var flags runFlags
	command := &cobra.Command{
		Use:   "run",
		Short: "Run specs against the real Karpenter",
		Long: "Run builds what is not cached, starts clusters, and runs specs against the real Karpenter.\n\n" +
			"Exit codes: 0 all passed, 1 a spec failed or a profile is partial, 2 bad input, 3 the environment broke or the run was interrupted.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := flags.config()
			config.Progress = command.ErrOrStderr()
			if err == nil {
				err = probe(command.Context(), &config)
			}
			if err == nil {
				layout := config.Layout()
				if len(flags.profiles) > 0 {
					layout.Files = append(layout.Files, conformance.ReportFile, conformance.BadgeFile)
				}
				config.Artifacts, err = openArtifacts(flags.artifacts, layout)
			}
			if err != nil {
				return badInput(err)
			}
			defer config.Artifacts.Close()
			run, broken := flags.perform(command.Context(), config, command.OutOrStdout())
			if len(flags.profiles) > 0 {
				return flags.publishProfiles(config.Env, run, broken, command.OutOrStdout())
			}
			return flags.outcomeOf(run, broken)
		},
	}
	flags.declare(command.Flags(), catalog.SuiteSmoke)
	flags.declareProfile(command.Flags())
	flags.target.declareCover(command.Flags(), false, "local: build Karpenter with Go's coverage, and write cover.out among the artifacts, for go tool cover")
	return command
}

// builtByGoRun matches the paths at which `go run` keeps a program: its temporary folder, or its cache.
var builtByGoRun = regexp.MustCompile(`(/go-build\d+/b\d+/exe|/[0-9a-f]{64}-d)/[^/]+$`)

// ownCommand is how the user can start this program again. What `go run` built is not meant to be found twice.
func ownCommand() string {
	if info, ok := debug.ReadBuildInfo(); ok && builtByGoRun.MatchString(os.Args[0]) {
		if info.Main.Sum != "" {
			return "go run " + info.Path + "@" + info.Main.Version
		}
		return "go run " + info.Path
	}
	return shellescape.Quote(os.Args[0])
}
