package diff

import (
	"cmp"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

// compareAssertions finds the specs that passed on both sides by asserting different things.
func (c *comparer) compareAssertions(judged []string) {
	for _, id := range judged {
		passedA, passedB := c.a.specs[id].with(results.Passed), c.b.specs[id].with(results.Passed)
		if len(passedA) > 0 && len(passedB) > 0 {
			c.compareExpectations(passedA[0], passedB[0], c.a.ExpectedRelease() == c.b.ExpectedRelease())
		}
	}
}

// compareExpectations takes alike to mean that one plumbline expects the same of both, so that other sentences are only other words.
func (c *comparer) compareExpectations(a, b *attempt, alike bool) {
	var crossed []release.Set
	for _, releases := range sortedKeys(a.Boundaries) {
		if on, asked := b.Boundaries[releases]; asked && on != a.Boundaries[releases] {
			crossed = append(crossed, releases)
		}
	}
	onlyA, onlyB := lo.Difference(a.Differences, b.Differences)
	declared := len(onlyA)+len(onlyB) > 0
	item := Item{Subject: a.ID, Detail: b.Title, Boundaries: crossed}
	switch {
	case declared && (!alike || len(crossed) > 0):
		item.A, item.B = expectation(a, onlyA), expectation(b, onlyB)
	case len(crossed) > 0:
		item.A, item.B = sideTaken(a, crossed), sideTaken(b, crossed)
	default:
		return
	}
	c.Differences.add(Assertions, "Passed on both sides, by asserting different things", item)
}

// expectation prefers the sentences that only this side has.
func expectation(a *attempt, own []string) string {
	if len(own) == 0 && len(a.Differences) > 0 {
		return "As the title says, except: " + strings.Join(a.Differences, "; ")
	}
	return cmp.Or(strings.Join(own, "; "), "As the title says")
}

// sideTaken is all that can be said of a boundary for which the spec declares no sentence.
func sideTaken(a *attempt, crossed []release.Set) string {
	sides := lo.Map(crossed, func(releases release.Set, _ int) string {
		if a.Boundaries[releases] {
			return inWords(releases)
		}
		if first, open := strings.CutPrefix(string(releases), ">="); open && !strings.Contains(first, "||") {
			return "releases before " + first
		}
		return "releases other than " + inWords(releases)
	})
	return "What the spec expects of " + strings.Join(sides, ", and of ")
}

// inWords also takes a set in a form that only a later plumbline knows.
func inWords(releases release.Set) string { return cmp.Or(releases.InWords(), string(releases)) }
