package runner

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/live"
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
	run      results.Run
	clock    time.Time
	finished int
	// display is nil unless progress goes to a terminal.
	display *display
}

func newScoreboard(config Config) *scoreboard {
	all, skipped := attempts(config), 0
	for i := range all {
		if all[i].Status == results.Skipped {
			skipped++
		} else {
			all[i].Status, all[i].Reason = results.Errored, unfinished
		}
	}
	return &scoreboard{folder: config.Artifacts, progress: config.Progress, finished: skipped, run: results.Run{
		SchemaVersion: results.SchemaVersion, Karpenter: config.Env.Karpenter, Kubernetes: config.Env.Kubernetes,
		Cluster: config.Env.Cluster, Provider: config.Env.Provider, Clock: results.ClockOf(config.Env.VirtualClock), Started: time.Now().UTC().Truncate(time.Second), Specs: all,
		Mutant: config.Env.Mutant, Core: config.Env.Core, UpgradeFrom: config.Env.UpgradeFrom, Unsupported: config.Env.Unsupported(), Notices: config.Env.Notices(),
	}}
}

// open saves the results before there are any, and shows what must go with them.
func (b *scoreboard) open() error {
	if err := b.save(); err != nil {
		return err
	}
	for _, remark := range b.run.Remarks() {
		fmt.Fprintln(b.progress, "note:", remark)
	}
	return nil
}

// start begins the timed part of a run. The build may have put it on the real clock, which rules some specs out.
func (b *scoreboard) start(config Config) {
	b.clock, b.run.Clock = time.Now(), results.ClockOf(config.Env.VirtualClock)
	for i, attempt := range attempts(config) {
		if attempt.Status == results.Skipped && b.run.Specs[i].Status != results.Skipped {
			b.run.Specs[i] = attempt
			b.finished++
		}
	}
}

// goLive replaces the plain lines with a display, if progress goes to a terminal, until the function that it returns is called.
func (b *scoreboard) goLive() (end func()) {
	screen := live.Open(b.progress)
	if screen == nil {
		return func() {}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.display = &display{screen: screen, began: b.clock, total: len(b.run.Specs), counts: map[results.Status]int{results.Skipped: b.finished}}
	ticker, ended := time.NewTicker(redrawInterval), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				b.tell("", func(d *display) { d.draw() })
			case <-ended:
				return
			}
		}
	}()
	return func() {
		close(ended)
		b.tell("", func(d *display) { d.end() })
	}
}

// tell updates the display or, if there is none, prints the plain line, unless that is empty.
func (b *scoreboard) tell(plain string, update func(*display)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.display != nil {
		update(b.display)
	} else if plain != "" {
		fmt.Fprintln(b.progress, plain)
	}
}

func (b *scoreboard) plain(attempt results.Result, line string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return fmt.Sprintf("[%4.0fs %d/%d] %s: %s",
		time.Since(b.clock).Seconds(), b.finished, len(b.run.Specs), b.run.Name(attempt), text.Line(line, progressWidth))
}

// addAttempt adds an attempt that was not known at the start.
func (b *scoreboard) addAttempt(attempt results.Result) {
	attempt.Status, attempt.Reason = results.Errored, unfinished
	b.mu.Lock()
	b.run.Specs = append(b.run.Specs, attempt)
	b.mu.Unlock()
	b.tell("", func(d *display) { d.total++ })
	_ = b.save() // so that even a killed run lists it; its result's save reports what is wrong
}

// since returns the results from this one on.
func (b *scoreboard) since(first int) []results.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.run.Specs[first:])
}

// assigned notes that a worker has taken an attempt.
func (b *scoreboard) assigned(attempt results.Result) {
	b.tell("", func(d *display) { d.restart(b.run.Name(attempt), "preparing its cluster") })
}

func (b *scoreboard) begin(attempt results.Result) {
	b.tell(b.plain(attempt, "started"), func(d *display) { d.restart(b.run.Name(attempt), "started") })
}

func (b *scoreboard) show(attempt results.Result, line string) {
	b.tell(b.plain(attempt, line), func(d *display) { d.step(b.run.Name(attempt), line) })
}

// interrupt takes the block off the screen at once, as a second interrupt would leave it under the prompt.
func (b *scoreboard) interrupt(line string) {
	b.tell(line, func(d *display) { d.end(live.Line{{Colour: live.Yellow, Text: line}}) })
}

func (b *scoreboard) record(result results.Result) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.run.Specs[slices.IndexFunc(b.run.Specs, func(r results.Result) bool { return r.Folder == result.Folder })] = result
	b.finished++
}

// enter records a result, shows it and saves it.
func (b *scoreboard) enter(result results.Result) {
	b.record(result)
	b.tell(b.plain(result, fmt.Sprintf("%s in %s %s", strings.ToUpper(string(result.Status)), result.Time(), result.Reason)),
		func(d *display) { d.finish(b.run.Name(result), result) })
	if err := b.save(); err != nil {
		b.show(result, err.Error())
	}
}

// publish saves the results and writes the reports, also after an interruption.
func (b *scoreboard) publish(ctx context.Context) error {
	if err := b.save(); err != nil {
		return err
	}
	published, err := b.folder.Publish(context.WithoutCancel(ctx))
	for _, damage := range published.Damage {
		fmt.Fprintln(b.progress, damage)
	}
	if err != nil {
		return fmt.Errorf("writing the reports in %s: %w", b.folder.Path, err)
	}
	if b.display != nil {
		fmt.Fprintln(b.progress, "report:", text.Printable(b.folder.Page()))
	}
	return nil
}

func (b *scoreboard) save() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.clock.IsZero() {
		b.run.WallSeconds = results.Seconds(time.Since(b.clock))
	}
	if err := b.folder.Write(b.run); err != nil {
		return fmt.Errorf("writing the results: %w", err)
	}
	return nil
}

// close stops the clock, and gives the attempts that never ran the reason why.
func (b *scoreboard) close(why string) results.Run {
	if !b.clock.IsZero() {
		b.run.WallSeconds, b.clock = results.Seconds(time.Since(b.clock)), time.Time{}
	}
	why, _, _ = strings.Cut(why, "\n")
	for i := range b.run.Specs {
		if b.run.Specs[i].Reason == unfinished {
			b.run.Specs[i].Reason = "not run: " + why
		}
	}
	return b.run
}
