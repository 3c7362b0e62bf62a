package report

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	summarySignature = "<!-- Written by plumbline, which will replace this file. -->"
	// GitHub drops a job summary of more than 1 MiB. Explanations may fill half, so that the lists after them fit.
	summaryLimit      = 1000 << 10
	explanationsLimit = summaryLimit / 2
	proseWidth        = 1000
	// namesInGroup is how many of the attempts that share a reason are named.
	namesInGroup = 20
	// explanationsOpen is how many explanations show without a click.
	explanationsOpen = 3
)

var statusIcons = map[results.Status]string{results.Passed: "✅", results.Failed: "❌", results.Errored: "⚠️", results.Skipped: "⏭️", results.KnownIssue: "🐞"}

// summary is a summary.md in the making. Once something has not fitted, it takes nothing more.
type summary struct {
	content   bytes.Buffer
	explained int
	full      bool
}

func (s *summary) add(format string, args ...any) {
	part := fmt.Sprintf(format, args...)
	if s.full = s.full || s.content.Len()+len(part) > summaryLimit; !s.full {
		s.content.WriteString(part)
	}
}

// finish returns the summary. If that is cut short, it names the page that is not.
func (s *summary) finish(page string) []byte {
	if s.full {
		fmt.Fprintf(&s.content, "\nThe rest does not fit into a job summary; %s has it all.\n", page)
	}
	return s.content.Bytes()
}

func prose(s string) string { return text.Markdown(s, proseWidth) }

func (d digest) markdown() []byte {
	var s summary
	if d.Rehearsal != nil {
		return rehearsalMarkdown(d.Rehearsal)
	}
	s.add("%s\n# Plumbline: %s\n\n%s\n", summarySignature, d.Headline(), prose(strings.Join(d.Setting(), " · ")))
	for _, remark := range d.Remarks() {
		s.add("\n> [!NOTE]\n> %s.\n", prose(remark))
	}
	for _, e := range d.Stale() {
		s.add("\n> [!IMPORTANT]\n> **%s** %s\n", prose(e.Name), strings.Replace(e.StaleIssue(), e.KnownIssue.Label(), e.KnownIssue.Link(), 1))
	}
	s.troubles("Failed", d.With(results.Failed))
	s.troubles("Errored", d.With(results.Errored))
	s.list("Damaged evidence", lo.Map(d.Damaged(), func(e *entry, _ int) string { return "**" + prose(e.Name) + "**: " + prose(e.Damage) }))
	s.list("Known issues", lo.Map(d.With(results.KnownIssue), func(e *entry, _ int) string {
		if issue := e.KnownIssue; issue != nil {
			return fmt.Sprintf("**%s**: %s %s", prose(e.Name), issue.Link(), prose(issue.Summary))
		}
		return "**" + prose(e.Name) + "**: " + prose(e.Reason)
	}))
	s.list("Skipped", lo.Map(d.With(results.Skipped).ByReason(), groupLine))
	s.list("Caveats", lo.Map(d.caveats(), groupLine))
	s.areas(d.Areas)
	return s.finish(pageFile)
}

func groupLine(g group, _ int) string {
	names := lo.Map(lo.Slice(g.Entries, 0, namesInGroup), func(e *entry, _ int) string { return "**" + prose(e.Name) + "**" })
	if more := len(g.Entries) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ") + ": " + prose(g.Text)
}

func (s *summary) list(heading string, items []string) {
	if len(items) > 0 {
		s.add("\n## %s\n\n", heading)
	}
	for _, item := range items {
		s.add("- %s\n", item)
	}
}

func (s *summary) troubles(heading string, troubled entries) {
	if len(troubled) > 0 {
		s.add("\n## %s\n", heading)
	}
	explained, bare := lo.FilterReject(troubled, func(e *entry, _ int) bool { return e.Explanation != "" })
	for _, e := range explained {
		s.add("\n### %s %s\n\n**Spec:** %s\\\n**Reason:** %s\n\n", statusIcons[e.Status], prose(e.Name), prose(e.Title), prose(e.Reason))
		block := text.CodeBlock(e.Explanation)
		if s.content.Len()+len(block) > explanationsLimit {
			s.add("The explanation is in %s.\n", pageFile)
			continue
		}
		s.explained++
		s.add("<details%s><summary>Explanation</summary>\n\n%s\n</details>\n", lo.Ternary(s.explained <= explanationsOpen, " open", ""), block)
	}
	for _, g := range bare.ByReason() {
		s.add("\n- %s\n", groupLine(g, 0))
	}
}

func (s *summary) areas(areas []area) {
	s.add("\n## Results by area\n\n| Area | Passed | Failed | Errored | Known issues | Skipped |\n|---|--:|--:|--:|--:|--:|\n")
	for _, a := range areas {
		row := fmt.Sprintf("| %s %s |", statusIcons[a.Entries[0].Status], prose(a.Name))
		for _, status := range []results.Status{results.Passed, results.Failed, results.Errored, results.KnownIssue, results.Skipped} {
			count := len(a.Entries.With(status))
			row += lo.Ternary(count > 0, fmt.Sprintf(" %d |", count), " |")
		}
		s.add("%s\n", row)
	}
	s.add("\n<details><summary>Every spec</summary>\n\n| Result | Spec | Behaviour | Time |\n|---|---|---|--:|\n")
	for _, a := range areas {
		for _, e := range a.Entries {
			s.add("| %s %s | %s | %s | %s |\n", statusIcons[e.Status], e.Status, prose(e.Name), prose(e.Title), e.Time())
		}
	}
	s.add("\n</details>\n")
}
