package report

import (
	"cmp"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// OnAWS reports whether the run is of the AWS provider on the simulated AWS.
func (r Run) OnAWS() bool { return release.Provider(r.Provider) == release.AWS }

// Cores returns the versions of the core that the AWS provider embeds, before an upgrade and under test, as far as they are known.
// Both are empty for another provider.
func (r Run) Cores() (older, core string) {
	if !r.OnAWS() {
		return "", ""
	}
	if core = cmp.Or(r.Core, release.AWS.KnownCore(r.Karpenter)); core == "" {
		return "", ""
	}
	return release.AWS.KnownCore(r.UpgradeFrom.Karpenter), core
}

// HeldTo returns the release of the core whose behaviour the specs expect of the run.
func (r Run) HeldTo() string {
	if _, core := r.Cores(); core != "" {
		return release.Expected(release.Tagged(core))
	}
	return release.Expected(r.Karpenter)
}
