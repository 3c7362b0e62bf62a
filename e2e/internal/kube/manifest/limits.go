package manifest

import (
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/plumbline/plumbline/e2e/internal/text"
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
	errTooLarge        = fmt.Errorf("the input is larger than the limit of %d MiB", maxBytes>>20)
	errTooMany         = fmt.Errorf("the input has more than the limit of %d YAML nodes, estimated from its colons, commas and dashes", maxEntries)
	errTooDeep         = fmt.Errorf("the nesting is deeper than the limit of %d levels", maxDepth)
	errAliasesTooLarge = fmt.Errorf("aliases expand beyond the limit of %d values or %d MiB", maxAliasValues, maxBytes>>20)
)

// usage is how much of each limit has been taken.
type usage struct{ bytes, entries, aliasValues, aliasBytes int }

// countEntries estimates the fields and items from their punctuation, even inside strings. It must run before the parser,
// which has no such limit and would allocate gigabytes for 32 MiB of "1,1,1".
func (u *usage) countEntries(content string) error {
	// In JSON a field counts once, by its comma.
	isJSON := strings.HasPrefix(content, "{") && jsontext.Value(content).IsValid(jsontext.AllowDuplicateNames(true))
	for i := range len(content) {
		switch content[i] {
		case ',', '[', '{', '?':
			u.entries++
		case ':', '-':
			// These mean nothing inside a word. A colon after a quote or a bracket needs no space.
			ends := i+1 == len(content) || content[i+1] <= ' ' || content[i+1] >= utf8.RuneSelf
			follows := content[i] == ':' && i > 0 && strings.IndexByte("\"']} \t\n", content[i-1]) >= 0
			if (ends || follows) && !isJSON {
				u.entries++
			}
		}
		if u.entries > maxEntries {
			return errorAt(text.LineAt(content, i), "%w", errTooMany)
		}
	}
	return nil
}

// countNodes is countEntries for what has been parsed.
func (u *usage) countNodes(n *yaml.Node) error {
	u.bytes += len(n.Value)
	for key, child := range children(n) {
		u.entries, u.bytes = u.entries+1, u.bytes+len(key)
		if err := u.countNodes(child); err != nil {
			return err
		}
	}
	switch {
	case u.bytes > maxBytes:
		return errTooLarge
	case u.entries > maxEntries:
		return errTooMany
	}
	return nil
}

func checkReplicas(object Object) error {
	for _, path := range []string{"spec.replicas", "spec.parallelism", "spec.jobTemplate.spec.parallelism", "spec.minReplicas"} {
		found := lookup(object.root, path)
		if found == nil || found.Tag == strTag {
			continue
		}
		if count, _ := strconv.ParseFloat(found.Value, 64); count > maxReplicas { // 0 if it is not a number
			return errorAt(found.Line, "%s is above the limit of %d", path, maxReplicas)
		}
	}
	return nil
}
