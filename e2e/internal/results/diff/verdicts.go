package diff

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

func sortedKeys[K cmp.Ordered, V any](sets ...map[K]V) []K {
	return slices.Sorted(maps.Keys(lo.Assign(sets...)))
}

// compareVerdicts returns the specs that reached a verdict on both sides.
func (c *comparer) compareVerdicts() (judged []string) {
	for _, id := range sortedKeys(c.a.specs, c.b.specs) {
		a, b := c.a.specs[id], c.b.specs[id]
		if len(a.judged()) > 0 && len(b.judged()) > 0 {
			judged = append(judged, id)
			c.Compared++
			c.compareOutcomes(id, a.judged(), b.judged())
		}
		c.eachWay(func(one, other *run) { c.explainMissingVerdict(id, one, other) })
	}
	if c.a.UpgradeFrom != c.b.UpgradeFrom && slices.ContainsFunc(judged, func(id string) bool { return c.a.specs[id][0].UpgradedTo != results.Versions{} }) {
		c.NotCompared.add(Verdicts, "The upgrade specs started on different releases, so their verdicts are about different upgrades")
	}
	return judged
}

func (c *comparer) explainMissingVerdict(id string, one, other *run) {
	ours, theirs, item := one.specs[id], other.specs[id].judged(), Item{Subject: id}
	errored := ours.with(results.Errored)
	switch {
	case len(ours) == 0:
		c.NotCompared.add(Verdicts, "Not selected on "+one.name, item)
	case len(errored) > 0 && len(ours.judged()) > 0:
		c.NotCompared.add(Verdicts, "Some attempts errored or were interrupted on "+one.name, item)
	case len(errored) > 0 && len(other.specs[id]) > 0:
		c.NotCompared.add(Verdicts, "Errored or interrupted on "+one.name, item)
	case len(ours.judged()) > 0 || len(theirs) == 0:
		if one == c.a && len(ours.with(results.Skipped)) == len(ours) && len(other.specs[id].with(results.Skipped)) > 0 {
			c.NotCompared.add(Verdicts, "Skipped on both sides", item)
		}
	case ours[0].SkippedFor == results.ForRelease:
		c.Compared++
		item.Detail = theirs[0].Title
		c.Differences.add(Verdicts, fmt.Sprintf("Skipped on %s, which lacks the behaviour; %s on %s", one.name, outcomeOf(theirs), other.name), item)
	default:
		c.NotCompared.add(Verdicts, fmt.Sprintf("Skipped on %s (%s)", one.name, ours[0].Reason), item)
	}
}

func (c *comparer) compareOutcomes(id string, a, b attempts) {
	inA, inB := outcomes(a), outcomes(b)
	item := Item{Subject: id, Detail: b[0].Title, A: whyNotPassed(a), B: whyNotPassed(b)}
	statement := fmt.Sprintf("On %s %s; on %s %s", c.a.name, outcomeOf(a), c.b.name, outcomeOf(b))
	switch both := slices.Concat(a, b); {
	case slices.Equal(inA, inB):
		if len(both.with(results.Failed)) > 0 {
			c.NotCompared.add(Verdicts, "Failed on both sides, perhaps not in the same way", Item{Subject: id})
		}
	case (len(a.with(results.Failed)) > 0) != (len(b.with(results.Failed)) > 0):
		// Repeats must not hide what a single attempt would show.
		c.Differences.add(Verdicts, statement, item)
	case lo.Some(inA, inB):
		c.Unsure.add(Verdicts, statement, item)
	case lo.EveryBy(both, func(a *attempt) bool { return a.Status == results.Passed || a.lostRace() }):
		c.Unsure.add(Verdicts, statement+"; that bug shows only now and then", item)
	default:
		c.Differences.add(Verdicts, statement, item)
	}
}

func (a *attempt) lostRace() bool {
	return a.Status == results.KnownIssue && a.KnownIssue != nil && a.KnownIssue.Race
}

func outcomes(judged attempts) []string {
	return sortedKeys(lo.KeyBy(judged, func(a *attempt) string {
		switch {
		case a.Status != results.KnownIssue:
			return string(a.Status)
		case a.KnownIssue == nil || a.KnownIssue.Number == 0:
			return "met a known issue"
		}
		return "met known issue " + a.KnownIssue.Label()
	}))
}

func outcomeOf(judged attempts) string {
	all := outcomes(judged)
	if len(all) == 1 {
		return all[0]
	}
	return "sometimes " + strings.Join(all, " and sometimes ")
}

func whyNotPassed(judged attempts) string {
	for _, a := range judged.with(results.Failed, results.KnownIssue) {
		if a.KnownIssue == nil {
			return a.Reason
		}
	}
	if known := judged.with(results.KnownIssue); len(known) > 0 {
		return known[0].KnownIssue.Summary
	}
	return ""
}
