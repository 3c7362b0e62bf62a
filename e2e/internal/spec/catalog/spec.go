package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
)

// An id is also a path in the artifacts folder.
var validID = regexp.MustCompile(`^[a-z0-9]+(-[a-z0-9]+)*/[a-z0-9]+(-[a-z0-9]+)*$`)

// Spec is a registered spec. Package e2e describes its fields.
type Spec struct {
	ID          string
	Area        string
	Title       string
	Smoke       bool
	Scale       bool
	AnyClock    bool
	Takes       time.Duration
	Needs       []capability.Capability
	Releases    release.Set
	UpgradeFrom release.Set
	Differences []Difference
	Gates       []release.Gate
	Settings    map[string]string
	KnownIssues []KnownIssue
	Caveat      string
	Run         func(context.Context, *attempt.Attempt)
	// Location is where the spec is registered.
	Location types.CodeLocation
}

// Difference is what some releases do instead of what a spec's title says.
type Difference struct {
	Releases  release.Set `json:"releases"`
	Behaviour string      `json:"behaviour"`
}

// KnownIssue is an upstream bug by which a spec fails.
type KnownIssue struct {
	Number   int         `json:"number"`
	Summary  string      `json:"summary"`
	Releases release.Set `json:"releases,omitempty"`
	Symptom  string      `json:"symptom"`
	// Race says that the bug shows only now and then, so that a pass does not mean that it is gone.
	Race bool `json:"race,omitempty"`
}

// Predicts reports whether a failure with this reason is the one that the bug causes.
func (k KnownIssue) Predicts(reason string) bool {
	return regexp.MustCompile(k.Symptom).MatchString(reason)
}

func (k KnownIssue) validate() error {
	symptom, err := regexp.Compile(k.Symptom)
	switch {
	case err != nil:
		return fmt.Errorf("the Symptom of the known issue %q: %w", k.Summary, err)
	case k.Number < 0 || k.Summary == "":
		return errors.New("a known issue needs a Summary, and a Number that is not negative")
	case symptom.MatchString(""):
		return fmt.Errorf("the Symptom of the known issue %q would excuse any failure", k.Summary)
	}
	return k.Releases.Validate()
}

func (s Spec) validate() error {
	if !validID.MatchString(s.ID) {
		return fmt.Errorf("the spec id %q is not of the form area/name, in lower-case words joined by dashes", s.ID)
	}
	if !validID.MatchString(s.About() + "/name") {
		return fmt.Errorf("the spec %s: its Area %q is not lower-case words joined by dashes", s.ID, s.Area)
	}
	if s.Title == "" || s.Run == nil {
		return fmt.Errorf("the spec %s needs a Title and a Run", s.ID)
	}
	if s.Smoke && s.Scale {
		return fmt.Errorf("the spec %s: it cannot be in both the smoke suite and the scale suite", s.ID)
	}
	for _, need := range s.Needs {
		if !slices.Contains(capability.All(), need) {
			return fmt.Errorf("the spec %s needs %q, which is not a capability; valid choices: %s", s.ID, need, capability.All())
		}
	}
	errs := []error{s.Releases.Validate(), s.UpgradeFrom.Validate()}
	if s.UpgradeFrom != "" && !slices.Contains(s.Needs, capability.KarpenterUpgrade) {
		errs = append(errs, fmt.Errorf("with UpgradeFrom it must need %s", capability.KarpenterUpgrade))
	}
	for _, gate := range s.Gates {
		if !slices.Contains(release.Gates(), gate) {
			errs = append(errs, fmt.Errorf("%q is not a known gate, so it belongs in Settings; valid choices: %s", gate, release.Gates()))
		}
	}
	for _, difference := range s.Differences {
		errs = append(errs, difference.Releases.Validate())
		if difference.Releases == "" || difference.Behaviour == "" {
			errs = append(errs, errors.New("a difference needs Releases and a Behaviour"))
		}
	}
	for _, issue := range s.KnownIssues {
		errs = append(errs, issue.validate())
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("the spec %s: %w", s.ID, err)
	}
	return nil
}

// SkipReason says why the spec cannot run against a release on a cluster, or is empty if it can.
func (s Spec) SkipReason(version string, lacks capability.Lacks) string {
	return cmp.Or(s.NotFor(version), lacks.SkipReason(s.AttemptConfig(version, lacks).Needs...))
}

// NotFor says why a release lacks the spec's behaviour, or is empty if it has it.
func (s Spec) NotFor(version string) string {
	if !s.Releases.Has(version) {
		return fmt.Sprintf("is for Karpenter %s, and this is %s", s.Releases.InWords(), cmp.Or(version, release.DefaultKarpenter))
	}
	for _, gate := range s.Gates {
		if !gate.Releases().Has(version) {
			return fmt.Sprintf("needs the feature gate %s of Karpenter %s, and this is %s", gate, gate.Releases().InWords(), cmp.Or(version, release.DefaultKarpenter))
		}
	}
	return ""
}

// NotFrom says why an upgrade from a release does not show the spec's behaviour, or is empty if it does.
func (s Spec) NotFrom(version string) string {
	if s.UpgradeFrom.Has(version) {
		return ""
	}
	return fmt.Sprintf("is for an upgrade from Karpenter %s, and this is %s", s.UpgradeFrom.InWords(), cmp.Or(version, release.DefaultKarpenter))
}

// AttemptConfig tells an attempt at the spec what it needs to know. A gate that the release has on anyway calls for no restart.
func (s Spec) AttemptConfig(version string, lacks capability.Lacks) attempt.Config {
	config := attempt.Config{Lacks: lacks, Needs: slices.Clone(s.Needs), Settings: map[string]string{}, AtScale: s.Scale}
	maps.Copy(config.Settings, s.Settings)
	for _, gate := range s.Gates {
		if !gate.IsOn(version, config.Settings) || slices.Contains(s.Needs, capability.KarpenterUpgrade) {
			config.Settings[release.GatesSetting] = release.JoinGates(config.Settings[release.GatesSetting], string(gate)+"=true")
		}
	}
	if len(config.Settings) > 0 && !slices.Contains(config.Needs, capability.KarpenterControl) {
		config.Needs = append(config.Needs, capability.KarpenterControl)
	}
	return config
}

// IssuesOf returns the known issues that a release has.
func (s Spec) IssuesOf(version string) []KnownIssue {
	return slices.DeleteFunc(slices.Clone(s.KnownIssues), func(issue KnownIssue) bool { return !issue.Releases.Has(version) })
}

// DifferencesOf returns what a release does instead of what the title says.
func (s Spec) DifferencesOf(version string) (behaviours []string) {
	for _, difference := range s.Differences {
		if difference.Releases.Has(version) {
			behaviours = append(behaviours, difference.Behaviour)
		}
	}
	return behaviours
}
