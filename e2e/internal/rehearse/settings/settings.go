// Package settings reads what a user configures Karpenter with: feature gates, and the values of its Helm chart.
package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

const awsGatesSetting = "AWS_FEATURE_GATES"

// Settings are those of one side of a rehearsal. What is added later wins.
type Settings struct {
	// plain is by environment variable, and gates by variable and then by gate.
	plain map[string]string
	gates map[string]map[string]bool
	// Ignored has a sentence for each thing that is not passed on. None quotes a value.
	Ignored []string
}

// New returns Karpenter's defaults.
func New() *Settings {
	return &Settings{plain: map[string]string{}, gates: map[string]map[string]bool{release.GatesSetting: {}, awsGatesSetting: {}}}
}

// AddGates reads a list such as A=true,B=false. Karpenter ignores a gate that it does not know, so a name that no release has is refused.
func (s *Settings) AddGates(list, core string) error {
	gates, err := parseGates(list)
	for name := range gates {
		// A newer release, or a checkout, may have gates of its own.
		if !isKnown(name) && release.Numbered(core) != "" && !release.IsNewer(core) {
			err = errors.Join(err, fmt.Errorf("%q is not a feature gate; valid choices: %s", name, release.Gates()))
		}
	}
	maps.Copy(s.gates[release.GatesSetting], gates)
	return err
}

func isKnown(gate string) bool { return slices.Contains(release.Gates(), release.Gate(gate)) }

func parseGates(list string) (map[string]bool, error) {
	gates := map[string]bool{}
	for _, entry := range lo.Compact(strings.Split(strings.ReplaceAll(list, " ", ""), ",")) {
		name, value, _ := strings.Cut(entry, "=")
		on, err := strconv.ParseBool(value)
		if err != nil || name == "" {
			return nil, fmt.Errorf("%q is not of the form GATE=true or GATE=false", entry)
		}
		gates[canonicalName(name)] = on
	}
	return gates, nil
}

// canonicalName returns a gate's name as the controller has it. The chart begins it in lower case.
func canonicalName(name string) string {
	known, found := lo.Find(release.Gates(), func(gate release.Gate) bool { return strings.EqualFold(string(gate), name) })
	return lo.Ternary(found, string(known), strings.ToUpper(name[:min(1, len(name))])+name[min(1, len(name)):])
}

// Environment returns the controller's variables.
func (s *Settings) Environment() map[string]string {
	env := maps.Clone(s.plain)
	for variable, gates := range s.gates {
		if len(gates) > 0 {
			env[variable] = strings.Join(lo.Map(slices.Sorted(maps.Keys(gates)), func(name string, _ int) string { return fmt.Sprintf("%s=%t", name, gates[name]) }), ",")
		}
	}
	return env
}

// UnsupportedGates has a sentence for each gate that is turned on, and that a release of the core does not have.
func (s *Settings) UnsupportedGates(core string) (sentences []string) {
	gates := s.gates[release.GatesSetting]
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		switch {
		case !gates[name]:
		case !isKnown(name):
			sentences = append(sentences, fmt.Sprintf("plumbline knows no gate %s, and Karpenter ignores one that it lacks", name))
		case !release.Gate(name).Releases().Has(core):
			sentences = append(sentences, fmt.Sprintf("Karpenter %s has no gate %s, and ignores it", core, name))
		}
	}
	return sentences
}
