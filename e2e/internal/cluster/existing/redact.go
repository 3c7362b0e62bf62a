package existing

import (
	"bytes"
	"regexp"
	"strings"
)

const withheld = "(withheld, as it may reveal the cluster's own objects)"

var (
	// impersonal matches a series whose labels cannot name anything of the user's.
	impersonal     = regexp.MustCompile(`^\w+(\{((le|quantile|reason|result|controller|consolidation_type|decision)="[^"]*",?)*\})? `)
	namespaceLabel = regexp.MustCompile(`[{,]\w*namespace="([^"]+)"`)
)

// RedactMetrics keeps the series about the attempt's own objects, and those about none.
// One about a user's pod on a spec's node names both, and goes by its namespace.
func (s *shared) RedactMetrics(scrape []byte) (kept []byte) {
	for line := range bytes.Lines(scrape) {
		namespace := namespaceLabel.FindSubmatch(line)
		if impersonal.Match(line) || bytes.Contains(line, []byte(s.namespace)) && (namespace == nil || string(namespace[1]) == s.namespace) {
			kept = append(kept, line...)
		}
	}
	return kept
}

var (
	// everyPool matches why a pod fits no pool. Karpenter lists the taints and requirements of each, and not always whose they are.
	everyPool = regexp.MustCompile(`(?is)(failed to schedule pod|not all pods would schedule), .*`)
	// nodeTaint matches how the scheduler quotes a taint of any node, up to Kubernetes 1.34.
	nodeTaint = regexp.MustCompile(`taint \{[^}]*\}?`)
	// namespaced matches a pod or a PDB, such as one that blocks a spec's node. The prefix of a label's key has dots, and does not match.
	namespaced = regexp.MustCompile(`(^|[^\w./-])([a-z0-9][a-z0-9-]*)/[a-z0-9][\w.:-]*`)
	// blocksANode matches the messages in which Karpenter may name one.
	blocksANode = regexp.MustCompile(`(?i)\b(pods?|pdbs?|PodDisruptionBudgets?)\b`)
	fraction    = regexp.MustCompile(`^\W?\d+/\d+$`)
)

// nomination begins a message that names a spec's own node as KIND/NAME.
const nomination = "Pod should schedule on"

// Redact takes the user's objects out of a message about the spec's.
func (s *shared) Redact(message string) string {
	if s.plan.AllowOtherPools {
		message = everyPool.ReplaceAllString(message, "$1 "+withheld)
	}
	message = nodeTaint.ReplaceAllString(message, "taint {withheld}")
	if !blocksANode.MatchString(message) || strings.HasPrefix(message, nomination) {
		return message
	}
	return namespaced.ReplaceAllStringFunc(message, func(match string) string {
		parts := namespaced.FindStringSubmatch(match)
		if parts[2] == s.namespace || fraction.MatchString(match) {
			return match
		}
		return parts[1] + "withheld"
	})
}
