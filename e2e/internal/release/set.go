package release

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/Masterminds/semver/v3"
	modsemver "golang.org/x/mod/semver"
)

// Set is some Karpenter releases: ranges joined by "||", such as "1.1.5 - 1.1 || >=1.5". The empty Set has all of them.
// A range is >=V, <=V, V - V or V, and a version without a patch number stands for all of its patches.
type Set string

// Generationless are the releases whose conditions have no observedGeneration.
const Generationless Set = "1.0"

const versionPattern = `(\d+\.\d+(?:\.\d+)?)`

var (
	rangeForms = []struct {
		pattern *regexp.Regexp
		words   string
	}{
		{regexp.MustCompile(`^>=` + versionPattern + `$`), "$1 and later"},
		{regexp.MustCompile(`^<=` + versionPattern + `$`), "up to $1"},
		{regexp.MustCompile(`^` + versionPattern + ` - ` + versionPattern + `$`), "$1 to $2"},
		{regexp.MustCompile(`^` + versionPattern + `$`), "$1"},
	}
	leadingVersion = regexp.MustCompile(`^v?([1-9]\d*\.\d+\.\d+)`)
)

// Validate refuses a Set that is malformed.
func (s Set) Validate() error {
	_, err := s.describe()
	return err
}

// Has reports whether a release, such as v1.15.2, is in a valid Set.
func (s Set) Has(version string) bool {
	return s == "" || s.holds(cmp.Or(Numbered(version), DefaultKarpenter))
}

func (s Set) holds(version string) bool {
	ranges, rangesErr := semver.NewConstraint(string(s))
	parsed, versionErr := semver.NewVersion(version)
	return rangesErr == nil && versionErr == nil && ranges.Check(parsed)
}

// InWords describes a valid Set to a reader.
func (s Set) InWords() string {
	words, _ := s.describe()
	return words
}

func (s Set) describe() (string, error) {
	if s == "" {
		return "all", nil
	}
	ranges := strings.Split(string(s), "||")
next:
	for i, written := range ranges {
		written = strings.TrimSpace(written)
		for _, form := range rangeForms {
			// A range that does not hold its own start runs backwards.
			if ends := form.pattern.FindStringSubmatch(written); ends != nil && Set(written).holds(ends[1]) {
				ranges[i] = form.pattern.ReplaceAllString(written, form.words)
				continue next
			}
		}
		return "", fmt.Errorf(`the releases %q have the range %q; valid forms: ">=1.5", "<=1.14", "1.6.2 - 1.8", "1.2.0", joined by "||"`, s, written)
	}
	return strings.Join(ranges, ", "), nil
}

// Expected returns the release whose behaviour is expected of a Karpenter that goes by this name.
// That is the newest known one for a newer one, for a checkout, and for any other name that is not a version from 1.0.
func Expected(name string) string {
	if numbered := Numbered(name); numbered != "" && !IsNewer(numbered) {
		return numbered
	}
	return DefaultKarpenter
}

// IsNewer reports whether a Karpenter of this name is a release after all that are known.
func IsNewer(name string) bool { return modsemver.Compare(Numbered(name), DefaultKarpenter) > 0 }

// Numbered returns the release that a Karpenter of this name is, or "" if the name does not say.
func Numbered(name string) string {
	if match := leadingVersion.FindStringSubmatch(name); match != nil {
		return "v" + match[1]
	}
	return ""
}
