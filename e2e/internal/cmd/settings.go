package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/settings"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// settingsFlags say what Karpenter is started with.
type settingsFlags struct{ gates, settings []string }

func (f *settingsFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.gates, "feature-gates", nil, "Karpenter's feature gates, as `GATE=true,...`")
	flags.StringArrayVar(&f.settings, "setting", nil, "one of Karpenter's environment variables, as `NAME=VALUE`; may be repeated")
}

// read returns Karpenter's environment. It refuses what would be ignored.
func (f *settingsFlags) read(env *environment.Environment) (map[string]string, error) {
	var errs []error
	plain, lists := map[string]string{}, slices.Clone(f.gates)
	for _, setting := range f.settings {
		name, value, hasValue := strings.Cut(setting, "=")
		switch {
		case !hasValue || len(validation.IsCIdentifier(name)) > 0:
			errs = append(errs, fmt.Errorf("--setting %q is not of the form NAME=VALUE, such as BATCH_MAX_DURATION=2s", name))
		case cluster.Reserves(providers.Named(env.Provider), name):
			errs = append(errs, fmt.Errorf("--setting %s cannot be given, as plumbline sets it to keep Karpenter on this cluster and its simulated cloud", name))
		case name == release.GatesSetting:
			lists = append(lists, value)
		default:
			plain[name] = value
		}
	}
	gates, core := settings.New(), env.Release()
	for _, list := range lists {
		if err := gates.AddGates(list, core); err != nil {
			errs = append(errs, fmt.Errorf("--feature-gates: %w", err))
		}
	}
	// A checkout or a newer release may have gates of its own.
	if errors.Join(errs...) == nil && release.Expected(core) == core {
		for _, sentence := range gates.UnsupportedGates(core) {
			errs = append(errs, errors.New("--feature-gates: "+sentence))
		}
	}
	return lo.Assign(plain, gates.Environment()), errors.Join(errs...)
}

// blameSettings takes a crash as Karpenter starts for the fault of the settings, if it was given any.
func blameSettings(err error, given map[string]string) error {
	if health.IsCrash(err) && len(given) > 0 {
		return usererr.BadInput(fmt.Errorf("with these settings, %w", err))
	}
	return err
}
