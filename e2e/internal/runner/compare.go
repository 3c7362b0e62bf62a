package runner

import (
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

const (
	// timesToTell is how often each side is played before a difference counts, as a case's end also depends on timing.
	timesToTell = 3
	// casesPerRound is how many cases each cluster plays before the other release has its turn, which costs a boot.
	casesPerRound = 8
)

// Difference is a case that ends otherwise behind a fault, or on another release, every time.
type Difference struct {
	// Name is that of the case, or of the case with its fault. File holds it.
	Name, File string
	// Changes have the undisturbed run, or the release under test, as A.
	Changes []results.Change
}

// sweep plays each case undisturbed, and then with each fault. Once begun, a case's sweep is finished.
func (e *explorer) sweep(ctx context.Context) (played []results.Result, differences []Difference) {
	for c, more := e.nextCase(); more && e.goesOn(ctx); c, more = e.nextCase() {
		name := "sweep/" + path.Base(c.id)
		undisturbed := e.runAll(ctx, e.pool, append([]play{c}, again(play{name + "-undisturbed", c.Case})...))
		played = append(played, undisturbed...)
		// Faults would only repeat what goes wrong without them.
		if len(undisturbed) < timesToTell || !lo.EveryBy(undisturbed, hasPassed) {
			continue
		}
		points := lo.Map(c.Points(undisturbed[0].Measurements), func(p explore.Point, _ int) play { return play{name + "-" + p.Name, p.Case} })
		disturbed := e.runAll(ctx, e.pool, points)
		suspects := lo.Filter(disturbed, func(r results.Result, _ int) bool { return len(endChanges(undisturbed, []results.Result{r})) > 0 })
		repeats := e.runAgain(ctx, e.pool, suspects)
		played = slices.Concat(played, disturbed, slices.Concat(repeats...))
		for i, suspect := range suspects {
			differences = e.noteDifference(differences, suspect.ID, undisturbed, append(repeats[i], suspect))
		}
	}
	return played, differences
}

// compare plays each case on both releases. It returns the results of the one under test.
func (e *explorer) compare(ctx context.Context) (played []results.Result, differences []Difference) {
	other := e.pool.on(e.Against)
	defer func() { e.pool.halt(other.halted) }()
	for e.goesOn(ctx) && other.halted == nil {
		left := casesPerRound * e.pool.config.Env.Clusters
		ours := e.runCases(ctx, e.pool, func() (play, bool) {
			if left--; left < 0 {
				return play{}, false
			}
			return e.nextCase()
		})
		theirs := e.runAll(ctx, other, lo.Map(ours, func(r results.Result, _ int) play { return play{"against/" + path.Base(r.ID), e.cases[r.ID]} }))
		played = append(played, ours...)
		if len(theirs) == 0 {
			break
		}
		a, b := lo.Unzip2(lo.Filter(lo.Zip2(ours, theirs), func(pair lo.Tuple2[results.Result, results.Result], _ int) bool {
			return len(endChanges([]results.Result{pair.A}, []results.Result{pair.B})) > 0
		}))
		moreOfA, moreOfB := e.runAgain(ctx, e.pool, a), e.runAgain(ctx, other, b)
		played = append(played, slices.Concat(moreOfA...)...)
		for i := range a {
			differences = e.noteDifference(differences, a[i].ID, append(moreOfA[i], a[i]), append(moreOfB[i], b[i]))
		}
	}
	return played, differences
}

func (e *explorer) goesOn(ctx context.Context) bool {
	return ctx.Err() == nil && e.err == nil && e.pool.halted == nil
}

func hasPassed(r results.Result) bool { return r.Status == results.Passed }

// again returns the plays that bring a case to timesToTell.
func again(first play) []play {
	return lo.Times(timesToTell-1, func(i int) play { return play{fmt.Sprintf("%s-again-%d", first.id, i+1), first.Case} })
}

// runAgain returns the further results of each case, which are fewer if the run is interrupted.
func (e *explorer) runAgain(ctx context.Context, p *pool, firsts []results.Result) [][]results.Result {
	plays := lo.FlatMap(firsts, func(r results.Result, _ int) []play { return again(play{r.ID, e.cases[r.ID]}) })
	repeats := make([][]results.Result, len(firsts))
	copy(repeats, lo.Chunk(e.runAll(ctx, p, plays), timesToTell-1))
	return repeats
}

// endChanges also counts it as a change if only one side's cases fail.
func endChanges(a, b []results.Result) []results.Change {
	withVerdict := func(r results.Result, _ int) (results.Result, bool) {
		r.Measurements = lo.Filter(r.Measurements, func(m history.Measurement, _ int) bool { return explore.IsOfEnd(m.Name) })
		r.Measurements = append(r.Measurements, history.Measurement{Name: "failures", Value: lo.Ternary(hasPassed(r), 0.0, 1)})
		return r, hasPassed(r) || r.Status == results.Failed || r.Status == results.KnownIssue
	}
	return results.Changes(lo.FilterMap(a, withVerdict), lo.FilterMap(b, withVerdict))
}

func (e *explorer) noteDifference(differences []Difference, id string, a, b []results.Result) []Difference {
	changes := endChanges(a, b)
	if len(changes) == 0 || min(len(a), len(b)) < timesToTell {
		return differences
	}
	return append(differences, Difference{path.Base(id), e.keep(e.cases[id], path.Base(id)), changes})
}
