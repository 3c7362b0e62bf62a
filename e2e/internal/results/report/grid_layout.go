package report

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// layout is a grid as grid.md and grid.html both arrange it.
type layout struct {
	Grid
	Releases, Upgrades table
}

type table struct {
	Heads []head
	Rows  []row
}

// head is a column with its labels.
type head struct {
	Column
	// Top is the Karpenter release, and Bottom that of Kubernetes. Apart tells it from the other columns of its table, if they do not.
	Top, Bottom, Apart string
	// Embeds names the core, if Top is a release of the AWS provider.
	Embeds string
}

func layoutOf(g Grid) layout {
	upgrades, releases := lo.FilterReject(byRelease(g.Columns), func(c Column, _ int) bool { return c.UpgradeFrom != results.Versions{} })
	l := layout{Grid: g, Releases: tableOf(releases), Upgrades: tableOf(upgrades)}
	// The whole suite includes the specs that can run only in an upgrade.
	l.Releases.Rows = slices.DeleteFunc(l.Releases.Rows, func(r row) bool {
		return !r.ran() && slices.ContainsFunc(l.Upgrades.Rows, func(other row) bool { return other.ID == r.ID && other.ran() })
	})
	return l
}

// Heads returns those of both tables.
func (l layout) Heads() []head { return slices.Concat(l.Releases.Heads, l.Upgrades.Heads) }

// Key says how to read the heads.
func (l layout) Key() string {
	key := "A column is a Karpenter release, above the Kubernetes release that it ran on. A blank was not selected."
	for _, c := range lo.UniqBy(l.Columns, rankOfProvider) {
		if product := c.Product(); product.EmbedsCore() {
			key += fmt.Sprintf(" %s marks a release of the %s, run on a %s. Notes go by the core that it embeds, and only it has the area %s.",
				strings.ToUpper(c.Provider), product.Name, c.Cloud(), c.Provider)
		}
	}
	return key
}

// Legend returns the symbols that occur.
func (l layout) Legend() []symbol {
	marks := lo.FlatMap(slices.Concat(l.Releases.Rows, l.Upgrades.Rows), func(r row, _ int) []mark { return r.Marks })
	return lo.Filter(symbols, func(s symbol, _ int) bool {
		return slices.ContainsFunc(marks, func(m mark) bool { return m.symbol == s })
	})
}

// Remarks are the notes on the whole, and each that any run makes about its releases.
func (l layout) Remarks() []string {
	notices := lo.FlatMap(l.Heads(), func(h head, _ int) []string { return h.Notices })
	return lo.Uniq(lo.Map(slices.Concat(l.Notes, notices), func(remark string, _ int) string { return portable(remark) }))
}

func tableOf(columns []Column) (t table) {
	t.Heads = headsOf(columns)
	attempts := make([]map[string][]results.Result, len(columns))
	var ids []string
	for i, c := range columns {
		attempts[i] = lo.GroupBy(c.Specs, func(r results.Result) string { return r.ID })
		ids = slices.AppendSeq(append(ids, c.Planned...), maps.Keys(attempts[i]))
	}
	slices.Sort(ids)
	for _, id := range slices.Compact(ids) {
		r := row{ID: id}
		for i, c := range columns {
			r.add(attempts[i][id], slices.Contains(c.Planned, id))
		}
		t.Rows = append(t.Rows, r)
	}
	return t
}

func headsOf(columns []Column) []head {
	mixed := len(lo.UniqBy(columns, func(c Column) string { return c.where() })) > 1
	heads := lo.Map(columns, func(c Column, _ int) head {
		h := head{Column: c, Top: label(c.UpgradeFrom.Karpenter, c.Karpenter), Bottom: label(c.UpgradeFrom.Kubernetes, c.Kubernetes), Apart: lo.Ternary(mixed, c.where(), "")}
		if c.Product().EmbedsCore() {
			h.Top = strings.ToUpper(c.Provider) + " " + h.Top
		}
		if c.Mutant != "" {
			h.Top += " with the mutant " + text.Line(c.Mutant, reasonWidth)
		}
		if older, core := c.Cores(); core != "" {
			h.Embeds = "core " + label(older, core)
		}
		return h
	})
	alike := lo.GroupBy(lo.Range(len(heads)), func(i int) [3]string { return [3]string{heads[i].Top, heads[i].Bottom, heads[i].Apart} })
	for _, positions := range alike {
		if len(positions) == 1 {
			continue
		}
		for n, i := range positions {
			heads[i].Apart = strings.TrimSpace(fmt.Sprintf("%s (%d)", heads[i].Apart, n+1))
		}
	}
	return heads
}

// label names a release, or the step from one to another. A checkout goes by its folder's name.
func label(from, to string) string {
	names := lo.Map(lo.Compact([]string{from, to}), func(name string, _ int) string {
		if filepath.IsAbs(name) {
			return "checkout " + filepath.Base(name)
		}
		return strings.TrimPrefix(name, "v")
	})
	return text.Line(strings.Join(names, " → "), reasonWidth)
}

func (c Column) where() string {
	return c.Cluster + lo.Ternary(c.Clock == results.VirtualClock, ", virtual clock", "")
}

// Where is the type of cluster with its clock, and the column's number if it has one.
func (h head) Where() string {
	return lo.Ternary(strings.HasPrefix(h.Apart, h.where()), h.Apart, strings.TrimSpace(h.where()+" "+h.Apart))
}

// Trouble says what broke, if anything did.
func (h head) Trouble() string { return portable(h.Broken) }

// Scope says which specs the column has.
func (h head) Scope() string {
	return cmp.Or(h.Selection, fmt.Sprint(len(lo.UniqBy(h.Specs, func(r results.Result) string { return r.ID }))))
}

// Day is when the run started, if it did.
func (h head) Day() string {
	return lo.Ternary(h.Started.IsZero(), "", h.Started.UTC().Format("2006-01-02"))
}

// Areas splits the rows.
func (t table) Areas() [][]row { return lo.PartitionBy(t.Rows, row.Area) }

var absolutePath = regexp.MustCompile(`(^|[\s"'(=])/(?:[^\s/"']+/)+`)

// portable makes one line of a message, and leaves only the last part of each path in it, since a grid is read on other machines.
func portable(message string) string {
	return text.Line(absolutePath.ReplaceAllString(message, "$1…/"), reasonWidth)
}
