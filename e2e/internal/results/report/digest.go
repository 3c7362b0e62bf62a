package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// digest is a run as summary.md and report.html both arrange it.
type digest struct {
	results.Run
	entries
	// Areas are by name, and their entries the worst first.
	Areas []area
}

// entry is a result, and what its history adds.
type entry struct {
	results.Result
	Name string
	// Anchor is the id, with the attempt's number after the first.
	Anchor string
	// Timeline is empty if there is no history. Damage says what is wrong with one.
	Timeline, Damage string
}

type entries []*entry

type area struct {
	Name    string
	Entries entries
}

// group is the entries of which there is the same to say.
type group struct {
	Text    string
	Entries entries
}

type tally struct {
	Status results.Status
	Count  int
}

func digestOf(run results.Run) digest {
	d := digest{Run: run}
	for _, result := range run.Specs {
		e := &entry{Result: result, Name: run.Name(result), Anchor: result.ID}
		if result.Attempt > 1 {
			e.Anchor = fmt.Sprintf("%s/attempt-%d", result.ID, result.Attempt)
		}
		d.entries = append(d.entries, e)
	}
	for _, g := range d.groupBy(func(e *entry) string { return areaOf(e.ID) }) {
		slices.SortStableFunc(g.Entries, func(a, b *entry) int { return a.Status.Compare(b.Status) })
		d.Areas = append(d.Areas, area{Name: g.Text, Entries: g.Entries})
	}
	slices.SortFunc(d.Areas, func(a, b area) int { return cmp.Compare(a.Name, b.Name) })
	return d
}

// areaOf returns the first part of a spec's id.
func areaOf(id string) string { return cmp.Or(strings.Split(id, "/")[0], id) }

func (es entries) where(keep func(*entry) bool) entries {
	return lo.Filter(es, func(e *entry, _ int) bool { return keep(e) })
}

// With returns the entries that have a status.
func (es entries) With(status results.Status) entries {
	return es.where(func(e *entry) bool { return e.Status == status })
}

// groupBy keeps the order of appearance.
func (es entries) groupBy(key func(*entry) string) []group {
	return lo.Map(lo.PartitionBy(es, key), func(same entries, _ int) group { return group{Text: key(same[0]), Entries: same} })
}

// ByReason folds, say, the hundred attempts that one interruption stopped.
func (es entries) ByReason() []group { return es.groupBy(func(e *entry) string { return e.Reason }) }

// Tallies counts the statuses that occur.
func (es entries) Tallies() (tallies []tally) {
	for _, status := range results.Statuses {
		if count := len(es.With(status)); count > 0 {
			tallies = append(tallies, tally{status, count})
		}
	}
	return tallies
}

// Headline is the counts in words.
func (es entries) Headline() string {
	return cmp.Or(strings.Join(lo.Map(es.Tallies(), func(t tally, _ int) string { return t.String() }), ", "), "no specs")
}

// Stale returns the entries that passed with a listed bug.
func (es entries) Stale() entries {
	return es.where(func(e *entry) bool { return e.StaleIssue() != "" })
}

// Damaged returns the entries whose history could not be read whole.
func (es entries) Damaged() entries { return es.where(func(e *entry) bool { return e.Damage != "" }) }

// caveats are those of the attempts that reached a verdict.
func (es entries) caveats() []group {
	return es.where(func(e *entry) bool {
		return e.Caveat != "" && e.Status != results.Skipped && e.Status != results.Errored
	}).
		groupBy(func(e *entry) string { return e.Caveat })
}

func (t tally) String() string {
	if t.Status == results.KnownIssue {
		return text.Counted(t.Count, "known issue")
	}
	return fmt.Sprintf("%d %s", t.Count, t.Status)
}

// Setting says what was tested, where and when.
func (d digest) Setting() []string {
	setting := append(d.Releases(), d.Cluster+" cluster", d.Cloud())
	if !d.Started.IsZero() {
		setting = append(setting, d.Started.UTC().Format("2006-01-02 15:04 UTC"))
	}
	return append(setting, time.Duration(d.WallSeconds*float64(time.Second)).Round(time.Second).String(), d.ClockUsed())
}
