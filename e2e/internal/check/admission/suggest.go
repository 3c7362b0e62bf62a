package admission

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
)

// closest returns the name that a misspelt one most likely meant, or "" if none is near.
func closest(written string, names []string) (meant string) {
	const longestName = 100
	if len(written) > longestName {
		return ""
	}
	least := 2 + len(written)/5
	for _, name := range slices.Sorted(slices.Values(names)) {
		if distance := levenshtein.ComputeDistance(strings.ToLower(written), strings.ToLower(name)); distance < least {
			meant, least = name, distance
		}
	}
	return meant
}

// closestAPI picks among those that are served: the nearest kind, in the same group if it is there, at its most stable version.
func closestAPI(written schema.GroupVersionKind, served []schema.GroupVersionKind) (meant schema.GroupVersionKind) {
	kinds := lo.Map(served, func(api schema.GroupVersionKind, _ int) string { return api.Kind })
	kind := closest(written.Kind, kinds)
	for _, api := range served {
		if api.Kind != kind {
			continue
		}
		here, wasHere := api.Group == written.Group, meant.Group == written.Group
		if meant.Empty() || here && !wasHere || here == wasHere && version.CompareKubeAwareVersionStrings(api.Version, meant.Version) > 0 {
			meant = api
		}
	}
	return meant
}
