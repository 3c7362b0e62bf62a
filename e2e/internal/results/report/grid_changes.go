package report

import (
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/results"
)

// step is what changed from one release to a later one.
type step struct {
	From, To head
	Changes  []change
}

// change is a behaviour that differs between two releases.
type change struct {
	ID, Title string
	// Before and After are empty for a release that does just what the title says.
	Before, After []note
}

// Steps compares each behaviour on a release with the last older one that has a verdict on it. It has the newest release first.
func (l layout) Steps() []step {
	heads := l.Releases.Heads
	changes := map[[2]int][]change{}
	for _, r := range l.Releases.Rows {
		// Only columns that differ in nothing but their releases are compared. Of those with the same Karpenter, the last has the newest Kubernetes.
		judged := lo.Filter(lo.Range(len(heads)), func(i, _ int) bool { return r.Marks[i].tellsOfRelease && heads[i].Mutant == "" })
		for _, series := range lo.PartitionBy(judged, func(i int) [2]string { return [2]string{heads[i].Provider, heads[i].where()} }) {
			series = lo.Map(lo.PartitionBy(series, func(i int) string { return heads[i].Karpenter }), func(same []int, _ int) int { return lo.LastOrEmpty(same) })
			for n := 1; n < len(series); n++ {
				from, to := series[n-1], series[n]
				if before, after := r.notesAt(from), r.notesAt(to); differ(r.Marks[from], r.Marks[to], before, after) {
					changes[[2]int{to, from}] = append(changes[[2]int{to, from}], change{r.ID, r.Title, before, after})
				}
			}
		}
	}
	pairs := lo.Keys(changes)
	slices.SortFunc(pairs, func(a, b [2]int) int { return slices.Compare(b[:], a[:]) })
	return lo.Map(pairs, func(pair [2]int, _ int) step { return step{heads[pair[1]], heads[pair[0]], changes[pair]} })
}

// differ takes two skips for the same, and two failures, whose reasons name the objects of a run.
func differ(from, to mark, before, after []note) bool {
	if from.Kind == to.Kind && (to.Kind == string(results.Skipped) || to.Kind == string(results.Failed)) {
		return false
	}
	return !slices.Equal(before, after)
}

// notesAt leaves out a race, which would make a change of its showing in one run and not in the next.
func (r row) notesAt(column int) []note {
	return lo.Filter(r.Notes, func(n note, _ int) bool {
		return !n.Issue.Race && !n.aboutRun && slices.Contains(r.Marks[column].Letters, n.Letter)
	})
}
