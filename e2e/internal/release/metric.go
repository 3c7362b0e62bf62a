package release

import (
	"cmp"
	"slices"
)

// RenamedMetric returns what a release calls a metric of an older one, or "" if the name has stayed.
func RenamedMetric(name, version string) (now string) {
	for _, m := range changesUpTo(version) {
		now = cmp.Or(m.renamedMetrics[cmp.Or(now, name)], now)
	}
	return now
}

// LowerCasesReason reports whether a release has a metric's reason label in lower case, where older ones did not.
func LowerCasesReason(metric, version string) bool {
	return slices.ContainsFunc(changesUpTo(version), func(m minor) bool { return slices.Contains(m.lowerCased, metric) })
}
