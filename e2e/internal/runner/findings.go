package runner

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Finding is one way in which cases failed.
type Finding struct {
	// Rule is the invariant that broke, [explore.Settles] or [explore.KeepsRunning].
	Rule  string
	Seeds []uint64
	// Smallest is the lightest case that was seen to fail in this way, File holds it, and Result is how it failed.
	Smallest explore.Case
	File     string
	Result   results.Result
}

// ruleOf names what a case broke, and is empty if it did not fail.
func ruleOf(result results.Result) string {
	if result.Status != results.Failed {
		return ""
	}
	if result.Failure.Crash {
		return explore.KeepsRunning
	}
	return cmp.Or(result.Failure.Invariant, explore.Settles)
}

func (e *explorer) gather(played []results.Result) (findings []*Finding) {
	for _, result := range played {
		rule, c := ruleOf(result), e.cases[result.ID]
		if rule == "" {
			continue
		}
		finding, known := lo.Find(findings, func(f *Finding) bool { return f.Rule == rule })
		if !known {
			finding = &Finding{Rule: rule}
			findings = append(findings, finding)
		}
		file := e.keep(c, path.Base(result.ID))
		finding.Seeds = lo.Union(finding.Seeds, []uint64{c.Seed})
		if !known || c.IsLighterThan(finding.Smallest) {
			finding.Smallest, finding.File, finding.Result = c, file, result
		}
	}
	return findings
}

// keep saves a case where no later run clears it away, or replaces it.
func (e *explorer) keep(c explore.Case, name string) string {
	cases, content := report.Evidence{Artifacts: e.pool.config.Artifacts.Path, Folder: casesFolder}, c.JSON()
	if earlier, superseded := e.kept[name]; superseded {
		e.err = cmp.Or(e.err, os.Remove(earlier))
		delete(e.kept, name)
	}
	file := name + ".json"
	if stored, err := text.ReadJSON[explore.Case](cases.Path(file)); err != nil || !bytes.Equal(stored.JSON(), content) {
		file = cases.FreeName(file)
		e.err, e.kept[name] = cmp.Or(e.err, cases.Keep(file, content)), cases.Path(file)
	}
	return cases.Path(file)
}

func (e *explorer) shrink(ctx context.Context, finding *Finding, deadline time.Time) {
	if e.Replay != nil {
		return
	}
	name := path.Base(finding.Result.ID)
	explore.Shrink(finding.Smallest, e.pool.config.Env.Clusters, func(batch []explore.Case) []bool {
		if !time.Now().Before(deadline) {
			return nil
		}
		tried := e.runAll(ctx, e.pool, lo.Map(batch, func(c explore.Case, _ int) play {
			e.tries[c.Seed]++
			return play{fmt.Sprintf("shrink/seed-%d-try-%d", c.Seed, e.tries[c.Seed]), c}
		}))
		return lo.Map(tried, func(result results.Result, i int) bool {
			same := ruleOf(result) == finding.Rule
			if same && batch[i].IsLighterThan(finding.Smallest) {
				finding.Smallest, finding.Result = batch[i], result
				finding.File = e.keep(batch[i], name+"-shrunk")
			}
			return same
		})
	})
}
