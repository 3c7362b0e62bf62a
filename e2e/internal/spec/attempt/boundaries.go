package attempt

import (
	"maps"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// NoteBoundary remembers that the spec asked whether it is on these releases, and the answer that it got.
func (a *Attempt) NoteBoundary(releases release.Set, on bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.boundaries == nil {
		a.boundaries = map[release.Set]bool{}
	}
	a.boundaries[releases] = on
}

// Boundaries returns the answers so far. It is never nil.
func (a *Attempt) Boundaries() map[release.Set]bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	boundaries := map[release.Set]bool{}
	maps.Copy(boundaries, a.boundaries)
	return boundaries
}
