package rehearse

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// trouble is something wrong in a phase. Its detail has what chance decides, such as the names of nodes.
type trouble struct{ sentence, detail string }

func (t trouble) String() string {
	return strings.Join(lo.Compact([]string{t.sentence, t.detail}), ": ")
}

// troubleLines gives one that both sides have a single line.
func (r *Result) troubleLines(from, to []trouble) (lines []string) {
	for _, t := range from {
		i := slices.IndexFunc(to, func(other trouble) bool { return other.sentence == t.sentence })
		if i < 0 {
			lines = append(lines, fmt.Sprintf("on %s, %s", r.label(From), t))
			continue
		}
		if t != to[i] {
			t.detail += " | " + to[i].detail
		}
		to = slices.Delete(to, i, i+1)
		lines = append(lines, "on both, "+t.String())
	}
	for _, t := range to {
		lines = append(lines, fmt.Sprintf("on %s, %s", r.label(To), t))
	}
	return lines
}

func troublesOf(phase observe.Phase) (troubles []trouble) {
	add := func(detail, format string, args ...any) {
		troubles = append(troubles, trouble{fmt.Sprintf(format, args...), text.Line(detail, lineWidth/3)})
	}
	if phase.Unsettled != "" {
		add(phase.Unsettled, "it did not settle")
	}
	for _, unready := range phase.Unready {
		add(unready.Why, "%s is not ready", unready.Object)
	}
	for _, alike := range lo.PartitionBy(phase.Blocked, func(h observe.BlockedNode) string { return fmt.Sprint(h.From, h.Empty, h.Blocker, h.Until) }) {
		add(listed(lo.Map(alike, func(h observe.BlockedNode, _ int) string { return h.Node })), "%s", describeBlocked(alike[0], len(alike)))
	}
	for _, w := range phase.Workloads {
		if w.Deleted > 0 {
			add("", "Karpenter deleted %s of %s without an eviction", text.Counted(w.Deleted, "pod"), w.Name)
		}
		if w.Lost != "" {
			add(w.Lost, "%s is permanently lost", w.Name)
		}
		if w.Pending > 0 {
			add("", "%s has %s left pending: %s", w.Name, text.Counted(w.Pending, "pod"), cmp.Or(w.Why, "Karpenter gave no reason"))
		}
	}
	return troubles
}

func describeBlocked(blocked observe.BlockedNode, count int) string {
	nodes := text.Counted(count, lo.Ternary(blocked.Empty, "empty node", "node"))
	switch {
	case blocked.By == observe.ByOther:
		return fmt.Sprintf("%s kept from %s (%s)", nodes, blocked.From, text.Line(blocked.Name, lineWidth/2))
	case blocked.From != observe.Draining:
		return fmt.Sprintf("%s keeps %s from %s", blocked.Name, nodes, blocked.From)
	case blocked.Until == "":
		return fmt.Sprintf("%s keeps %s tainted and draining, with no grace period to end that", blocked.Name, nodes)
	}
	return fmt.Sprintf("%s blocks the drain of %s until the grace period of %s ends", blocked.Name, nodes, blocked.Until)
}
