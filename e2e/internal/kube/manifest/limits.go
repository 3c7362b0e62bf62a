package manifest

import (
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The limits on input. All but depth and replicas are for all files together.
const (
	maxBytes       = 32 << 20
	maxEntries     = 600_000
	maxAliasValues = 250_000
	maxDepth       = 100
	maxReplicas    = 100_000
)

var (
	errTooLarge    = fmt.Errorf("the input is larger than the limit of %d MiB", maxBytes>>20)
	errTooMany     = fmt.Errorf("the input has more than the limit of %d marks, such as colons, commas and dashes, that begin a field or an item", maxEntries)
	errTooDeep     = fmt.Errorf("the nesting is deeper than the limit of %d levels", maxDepth)
	errAliasesGrow = fmt.Errorf("aliases expand beyond the limit of %d values or %d MiB", maxAliasValues, maxBytes>>20)
)

// usage is how much of each limit has been taken.
type usage struct{ bytes, entries, aliasValues, aliasBytes int }

// countEntries bounds what a parser will allocate, before it does: every two values need one of these marks.
// Marks inside strings count too, as only a parser could tell them apart.
func (u *usage) countEntries(content string) error {
	// JSON's parser needs far less, so there a field counts once, by its comma.
	isJSON := strings.HasPrefix(content, "{") && jsontext.Value(content).IsValid(jsontext.AllowDuplicateNames(true))
	for i := range len(content) {
		switch content[i] {
		case ',', '[', '{', '?':
			u.entries++
		case ':', '-':
			// Within a word they are no marks. A colon after a quote or a bracket needs no space.
			ends := i+1 == len(content) || content[i+1] <= ' ' || content[i+1] >= utf8.RuneSelf
			follows := content[i] == ':' && i > 0 && strings.IndexByte("\"']} \t\n", content[i-1]) >= 0
			if (ends || follows) && !isJSON {
				u.entries++
			}
		}
		if u.entries > maxEntries {
			return &Error{Position{Line: lineAt(content, i)}, errTooMany}
		}
	}
	return nil
}

func lineAt(content string, offset int) int {
	return 1 + strings.Count(content[:min(offset, len(content))], "\n")
}

func checkReplicas(object Object) error {
	for _, path := range []string{"spec.replicas", "spec.parallelism", "spec.jobTemplate.spec.parallelism", "spec.minReplicas"} {
		found := object.root.at(path)
		if found == nil || found.kind != literal {
			continue
		}
		if count, _ := strconv.ParseFloat(found.text, 64); count > maxReplicas { // what is no number is not too many
			return errorAt(found.line, "%s is above the limit of %d", path, maxReplicas)
		}
	}
	return nil
}
