package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/cluster/existing"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/conformance"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

// declareProfile is for the commands that can select specs by profile.
func (s *selectionFlags) declareProfile(flags *pflag.FlagSet, byDefault ...string) {
	s.flags = flags
	flags.StringSliceVar(&s.profileNames, "profile", byDefault, "the conformance profiles with these `names`: "+strings.Join(conformance.Names(), ", ")+", or "+conformance.All)
}

// profileSpecs refuses whatever would leave a spec of a profile out, or let it pass otherwise.
func (s *selectionFlags) profileSpecs() (specs []catalog.Spec, err error) {
	s.profiles, specs, err = conformance.Select(s.profileNames, &catalog.Registered)
	for _, flag := range []string{"suite", "focus", "label-filter", "expect", "upgrade-from"} {
		if s.flags.Changed(flag) {
			err = errors.Join(err, fmt.Errorf("--profile runs whole profiles, so --%s does not apply", flag))
		}
	}
	return specs, err
}

// publishProfiles writes the report of a run that --profile selected, and returns the run's outcome.
func (f *runFlags) publishProfiles(env *environment.Environment, run results.Run, broken error, out io.Writer) error {
	report := conformance.NewReport(f.subject(env), f.profiles, run)
	broken = errors.Join(broken, report.Publish(f.artifacts, out))
	if report.Result() == conformance.Partial && broken == nil && run.Count(results.Errored) == 0 {
		return &exitError{exitFailed, fmt.Errorf("specs were skipped, so these profiles are partial: %s", strings.Join(report.With(conformance.Partial), ", "))}
	}
	return f.outcomeOf(run, broken)
}

func (f *runFlags) subject(env *environment.Environment) conformance.Subject {
	subject := conformance.Subject{Plumbline: ownVersion(), Core: cmp.Or(env.Release(), "unknown"), Simulated: true, Reproduce: f.reproduction(env)}
	if !env.Shared {
		subject.Implementation = existing.Implementation{Project: env.Product().Module, Version: filepath.Base(env.Karpenter)}
		return subject
	}
	described := env.Described.Implementation
	described.Project, described.Version = cmp.Or(described.Project, env.Provider), cmp.Or(described.Version, env.Karpenter)
	subject.Implementation = described
	subject.Simulated = env.Described.Simulated || env.Provider == providers.Default().Name()
	return subject
}

// reproduction is for others to read: it has the names of files without their folders, and nothing that names the cluster.
func (f *runFlags) reproduction(env *environment.Environment) string {
	words := []string{"plumbline", "run", "--profile=" + strings.Join(f.profileNames, ",")}
	if !env.Shared {
		words = append(words, "--karpenter="+shellescape.Quote(filepath.Base(env.Karpenter)), "--kubernetes="+env.Kubernetes)
	}
	for _, flag := range f.target.given() {
		value := shellescape.Quote(valueOf(flag))
		variable := `"$` + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_")) + `"`
		switch flag.Name {
		case "karpenter", "kubernetes", "context":
			continue
		case "kubeconfig", "metrics-url", "audit-log", "pod-image":
			value = variable
		case "node-image":
			value = lo.Ternary(value == kindhost.BuiltImage, value, variable)
		case "cloud", "node-class", "node-pool", "binaries":
			value = shellescape.Quote(filepath.Base(flag.Value.String()))
		}
		words = append(words, "--"+flag.Name+"="+value)
	}
	return strings.Join(words, " ")
}

// valueOf gives a flag's value as it is written.
func valueOf(flag *pflag.Flag) string {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		return strings.Join(list.GetSlice(), ",")
	}
	return flag.Value.String()
}
