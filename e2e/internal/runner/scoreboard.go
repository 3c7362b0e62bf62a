package runner

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// unfinished is the reason of an attempt until it has a result, so that even a killed run leaves a true results.json.
	unfinished    = "the run ended before this spec did"
	progressWidth = 300
)

// scoreboard holds the results so far, saves them after each change, and shows progress.
type scoreboard struct {
	folder   *report.Folder
	progress io.Writer

	mu       sync.Mutex
	run      report.Run
	clock    time.Time
	finished int
}

func newScoreboard(config Config) *scoreboard {
	results, skipped := attempts(config), 0
	for i := range results {
		if results[i].Status == report.Skipped {
			skipped++
		} else {
			results[i].Status, results[i].Reason = report.Errored, unfinished
		}
	}
	return &scoreboard{folder: config.Artifacts, progress: config.Progress, finished: skipped, run: report.Run{
		SchemaVersion: report.SchemaVersion, Karpenter: config.Site.Karpenter, Kubernetes: config.Site.Kubernetes,
		Cluster: config.Site.Cluster, Provider: config.Site.Provider, Started: time.Now().UTC().Truncate(time.Second), Specs: results,
	}}
}

func (b *scoreboard) startClock() { b.clock = time.Now() }

func (b *scoreboard) show(attempt report.Result, line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintf(b.progress, "[%4.0fs %d/%d] %s: %s\n",
		time.Since(b.clock).Seconds(), b.finished, len(b.run.Specs), b.run.Name(attempt), text.Line(line, progressWidth))
}

func (b *scoreboard) say(line string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fmt.Fprintln(b.progress, line)
}

func (b *scoreboard) enter(result report.Result) {
	b.mu.Lock()
	b.run.Specs[slices.IndexFunc(b.run.Specs, func(r report.Result) bool { return r.Folder == result.Folder })] = result
	b.finished++
	b.mu.Unlock()
	b.show(result, fmt.Sprintf("%s in %.1fs %s", strings.ToUpper(string(result.Status)), result.Seconds, result.Reason))
	if err := b.save(); err != nil {
		b.show(result, err.Error())
	}
}

func (b *scoreboard) save() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.clock.IsZero() {
		b.run.WallSeconds = report.Seconds(time.Since(b.clock))
	}
	if err := b.folder.Write(b.run); err != nil {
		return fmt.Errorf("writing the results: %w", err)
	}
	return nil
}

// close stops the clock, and gives the attempts that never ran the reason why.
func (b *scoreboard) close(why string) report.Run {
	if !b.clock.IsZero() {
		b.run.WallSeconds, b.clock = report.Seconds(time.Since(b.clock)), time.Time{}
	}
	why, _, _ = strings.Cut(why, "\n")
	for i := range b.run.Specs {
		if b.run.Specs[i].Reason == unfinished {
			b.run.Specs[i].Reason = "not run: " + why
		}
	}
	return b.run
}
