package text

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Closest returns the name that a misspelt one most likely meant, or "" if none is near.
func Closest(written string, names []string) (meant string) {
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
