package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

// The kinds of mark that are not a status.
const (
	// markDifferent is a pass at something else than the spec's title says.
	markDifferent = "different"
	markMissing   = "missing"
)

// symbol is how a kind of mark is drawn, and what it means.
type symbol struct{ Kind, Icon, Glyph, Meaning string }

var symbols = []symbol{
	{string(results.Passed), statusIcons[results.Passed], "✓", "does what the row says"},
	{markDifferent, "🔷", "◆", "passes, but does what the lettered note says"},
	{string(results.KnownIssue), statusIcons[results.KnownIssue], "▲", "known issue"},
	{string(results.Failed), statusIcons[results.Failed], "✕", "failed"},
	{string(results.Errored), statusIcons[results.Errored], "!", "errored, so no verdict"},
	{string(results.Skipped), "➖", "–", "skipped"},
	{markMissing, "❓", "?", "missing"},
}

type row struct {
	ID, Title string
	// Marks has one for each head. That of a column that did not select the spec is empty.
	Marks   []mark
	Notes   []note
	Caveats []string
}

type mark struct {
	symbol
	// Letters name the row's notes that apply.
	Letters []string
	// tellsOfRelease is false for an error, and for a skip that is the cluster's doing.
	tellsOfRelease bool
}

type note struct {
	Letter, Text string
	// Issue has no number unless the note is about one.
	Issue results.Issue
	// aboutRun says that another run of the release might not have the note.
	aboutRun bool
}

// add appends the mark for one column's attempts, which is that of the worst.
func (r *row) add(attempts []results.Result, planned bool) {
	if len(attempts) == 0 {
		r.Marks = append(r.Marks, mark{symbol: symbolOf(lo.Ternary(planned, markMissing, ""))})
		return
	}
	worst := slices.MinFunc(attempts, func(a, b results.Result) int { return a.Status.Compare(b.Status) })
	r.Title = cmp.Or(r.Title, worst.Title)
	if worst.Caveat != "" && !slices.Contains(r.Caveats, worst.Caveat) {
		r.Caveats = append(r.Caveats, worst.Caveat)
	}
	m := mark{symbol: symbolOf(lo.Ternary(worst.Status == results.Passed && len(worst.Differences) > 0, markDifferent, string(worst.Status)))}
	m.tellsOfRelease = worst.Status != results.Errored && (worst.Status != results.Skipped || ownRelease.MatchString(worst.Reason))
	notes := notesOn(worst)
	if alike := lo.CountBy(attempts, func(a results.Result) bool { return a.Status == worst.Status }); alike < len(attempts) {
		notes = append(notes, note{Text: fmt.Sprintf("In %d of %d attempts", alike, len(attempts)), aboutRun: true})
	}
	for _, n := range notes {
		m.Letters = append(m.Letters, r.letterOf(n))
	}
	r.Marks = append(r.Marks, m)
}

func symbolOf(kind string) symbol {
	found, _ := lo.Find(symbols, func(s symbol) bool { return s.Kind == kind })
	return found
}

// ownRelease ends the reason for a skip. Without it, all releases that lack the same thing share a note.
var ownRelease = regexp.MustCompile(`, and this is v[\d.]+$`)

func notesOn(result results.Result) (notes []note) {
	if result.Status != results.Skipped && result.Status != results.Errored {
		notes = lo.Map(result.Differences, func(behaviour string, _ int) note { return note{Text: behaviour} })
	}
	switch issue := result.KnownIssue; {
	case result.Status == results.KnownIssue && issue != nil:
		notes = append(notes, note{Issue: *issue, Text: issue.Summary})
	case result.Status == results.Passed && issue != nil:
		notes = append(notes, note{Issue: *issue, aboutRun: true, Text: lo.Ternary(issue.Race, "shows only now and then, and did not this time", "is listed for this release, and did not show")})
	case result.Status != results.Passed:
		notes = append(notes, note{Text: string(result.Status) + ": " + portable(ownRelease.ReplaceAllString(result.Reason, ""))})
	}
	return notes
}

func (r *row) letterOf(n note) string {
	const letters = 26
	i := slices.IndexFunc(r.Notes, func(other note) bool { return other.Text == n.Text && other.Issue == n.Issue })
	if i < 0 {
		i = len(r.Notes)
		n.Letter = strings.Repeat(string(rune('a'+i%letters)), 1+i/letters)
		r.Notes = append(r.Notes, n)
	}
	return r.Notes[i].Letter
}

// ran reports whether any column was to do more with the spec than skip it.
func (r row) ran() bool {
	return slices.ContainsFunc(r.Marks, func(m mark) bool { return m.Kind != "" && m.Kind != string(results.Skipped) })
}

// Plain reports whether each column that has the spec does just what its title says.
func (r row) Plain() bool {
	return len(r.Notes) == 0 && !slices.ContainsFunc(r.Marks, func(m mark) bool { return m.Kind == markMissing })
}

// Area is the first part of the id.
func (r row) Area() string { return areaOf(r.ID) }
