package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

var outcomeIcons = map[string]string{
	columnPassed: statusIcons[results.Passed], columnFailed: statusIcons[results.Failed], columnBroken: statusIcons[results.Errored],
	columnSkipped: symbolOf(string(results.Skipped)).Icon, columnMissing: symbolOf(markMissing).Icon,
}

// markdown links to no file, so that it can be shown anywhere.
func (l layout) markdown() []byte {
	var s summary
	s.add("%s\n# Karpenter by release\n\n**%s**\n", summarySignature, l.Headline())
	if len(l.Gaps) > 0 {
		s.add("\n> [!CAUTION]\n> Results are missing.\n")
	}
	for _, gap := range l.Gaps {
		s.add("> - %s\n", prose(portable(gap)))
	}
	s.changes(l.Steps())
	s.add("\n## Cells\n")
	s.cells(l.Heads())
	s.list("Notes", lo.Map(l.Remarks(), func(remark string, _ int) string { return prose(remark) }))
	s.add("\n## Key\n\n%s\n\n", l.Key())
	for _, symbol := range l.Legend() {
		s.add("- %s %s\n", symbol.Icon, symbol.Meaning)
	}
	if len(l.Upgrades.Rows) > 0 {
		s.add("\n## Upgrades\n")
		s.table(l.Upgrades.Heads, l.Upgrades.Rows, lo.Range(len(l.Upgrades.Heads)))
	}
	s.behaviours(l.Releases)
	return s.finish(GridPageFile)
}

func (s *summary) changes(steps []step) {
	if len(steps) > 0 {
		s.add("\n## What changed\n")
	}
	side := func(notes []note) string {
		return cmp.Or(strings.Join(lo.Map(notes, func(n note, _ int) string { return n.markdown() }), "<br>"), statusIcons[results.Passed])
	}
	for _, step := range steps {
		from, to := prose(step.From.Top), prose(step.To.Top)
		s.add("\n### From %s to %s\n\n| Behaviour | %[1]s | %[2]s |\n|---|---|---|\n", from, to)
		for _, c := range step.Changes {
			s.add("| %s<br><sub>%s</sub> | %s | %s |\n", prose(c.Title), prose(c.ID), side(c.Before), side(c.After))
		}
	}
}

func (n note) markdown() string {
	return lo.Ternary(n.Issue.Number == 0, "", n.Issue.Link()+" ") + prose(n.Text)
}

func (s *summary) cells(heads []head) {
	s.add("\n| Karpenter | Kubernetes | Cluster | Specs | Outcome | Results | Date |\n|---|---|---|---|---|---|---|\n")
	for _, h := range heads {
		results := strings.Join(lo.Compact([]string{prose(h.Counts()), prose(h.Trouble())}), "<br>")
		s.add("| %s | %s%s | %s | %s | %s %s | %s | %s |\n",
			h.markdown(), prose(h.Bottom), dagger(h), prose(h.Where()), prose(h.Scope()), outcomeIcons[h.Outcome()], h.Outcome(), results, h.Day())
	}
	for _, why := range lo.Uniq(lo.Compact(lo.Map(heads, func(h head, _ int) string { return h.Unsupported }))) {
		s.add("\n† %s.\n", prose(why))
	}
}

func (h head) markdown() string {
	return prose(h.Top) + lo.Ternary(h.Embeds == "", "", "<br><sub>"+prose(h.Embeds)+"</sub>")
}

func dagger(h head) string { return lo.Ternary(h.Unsupported == "", "", " †") }

// behaviours keeps the columns that have only a few specs, as the smoke suite does, from widening every table.
func (s *summary) behaviours(t table) {
	all := lo.Range(len(t.Heads))
	shared, others := lo.FilterReject(t.Rows, func(r row, _ int) bool {
		return !slices.ContainsFunc(r.Marks, func(m mark) bool { return m.Kind == "" })
	})
	if len(others) == 0 {
		shared, others = nil, shared
	}
	if len(shared) > 0 {
		s.add("\n## On every release\n")
		s.table(t.Heads, shared, all)
	}
	if len(others) > 0 {
		s.add("\n## %s\n", lo.Ternary(len(shared) > 0, "The other behaviours", "Behaviours"))
	}
	filled := lo.Filter(all, func(i, _ int) bool {
		return slices.ContainsFunc(others, func(r row) bool { return r.Marks[i].Kind != "" })
	})
	for _, rows := range (table{Rows: others}).Areas() {
		s.add("\n### %s\n", prose(rows[0].Area()))
		s.table(t.Heads, rows, ofProvidersIn(rows, t.Heads, filled))
	}
}

// ofProvidersIn leaves out the columns of a provider that has none of the rows, as kwok has none of AWS's own.
func ofProvidersIn(rows []row, heads []head, positions []int) []int {
	has := map[int]bool{}
	for _, r := range rows {
		for i, m := range r.Marks {
			has[rankOfProvider(heads[i].Column)] = has[rankOfProvider(heads[i].Column)] || m.Kind != ""
		}
	}
	return lo.Filter(positions, func(i, _ int) bool { return has[rankOfProvider(heads[i].Column)] })
}

// table shows the columns at these positions.
func (s *summary) table(heads []head, rows []row, positions []int) {
	labels := lo.Map(positions, func(i, _ int) string {
		h := heads[i]
		return h.markdown() + "<br><sub>" + strings.TrimSpace(prose(h.Bottom)+dagger(h)+" "+prose(h.Apart)) + "</sub>"
	})
	s.add("\n| Behaviour | %s |\n|---|%s\n", strings.Join(labels, " | "), strings.Repeat(":-:|", len(positions)))
	for _, r := range rows {
		marks := lo.Map(positions, func(i, _ int) string { return r.Marks[i].Icon + strings.Join(r.Marks[i].Letters, ",") })
		s.add("| %s | %s |\n", r.markdown(), strings.Join(marks, " | "))
	}
}

func (r row) markdown() string {
	lines := lo.Compact([]string{prose(r.Title), "<sub>" + prose(r.ID) + "</sub>"})
	for _, n := range r.Notes {
		lines = append(lines, "**"+n.Letter+"** "+n.markdown())
	}
	for _, caveat := range r.Caveats {
		lines = append(lines, "<sub>Caveat: "+prose(caveat)+"</sub>")
	}
	return strings.Join(lines, "<br>")
}
