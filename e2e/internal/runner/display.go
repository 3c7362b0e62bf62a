package runner

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/runner/live"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const redrawInterval = 500 * time.Millisecond

var statusColours = map[results.Status]live.Colour{
	results.Passed: live.Green, results.Failed: live.Red, results.Errored: live.Yellow, results.KnownIssue: live.Magenta, results.Skipped: live.Faint,
}

// display is progress on a terminal: a line for each finished attempt, and below them those under way.
type display struct {
	screen  *live.Screen
	began   time.Time
	total   int
	counts  map[results.Status]int
	running []*activity
	// ended says that the block is gone permanently.
	ended bool
}

// activity is an attempt that a worker has. Its clock starts again when its cluster is ready.
type activity struct {
	name, step string
	since      time.Time
}

func (d *display) find(name string) int {
	return slices.IndexFunc(d.running, func(a *activity) bool { return a.name == name })
}

func (d *display) restart(name, step string) {
	if d.find(name) < 0 {
		d.running = append(d.running, &activity{name: name})
	}
	d.running[d.find(name)].since = time.Now()
	d.step(name, step)
}

// step shows what a running attempt does. What is said of a finished one is trouble, and stays.
func (d *display) step(name, step string) {
	step = text.Line(step, progressWidth)
	if i := d.find(name); i >= 0 {
		d.running[i].step = step
		d.draw()
	} else {
		d.draw(live.Line{{Colour: live.Yellow, Text: name + ": " + step}})
	}
}

func (d *display) finish(name string, result results.Result) {
	d.running = slices.DeleteFunc(d.running, func(a *activity) bool { return a.name == name })
	d.counts[result.Status]++
	colour := statusColours[result.Status]
	line := live.Line{
		{Colour: colour, Text: fmt.Sprintf("%-11s", strings.ToUpper(string(result.Status)))},
		{Colour: live.Faint, Text: fmt.Sprintf("%6.1fs  ", result.Seconds)}, {Text: name},
	}
	if remark := text.Line(result.Reason+" "+result.StaleIssue(), progressWidth); remark != "" {
		line = append(line, live.Span{Colour: colour, Text: "  " + remark})
	}
	d.draw(line)
}

func (d *display) end(lasting ...live.Line) {
	d.ended = true
	d.screen.Draw(lasting, nil)
}

func (d *display) draw(lasting ...live.Line) {
	if !d.ended {
		d.screen.Draw(lasting, d.block(time.Now()))
	} else if len(lasting) > 0 {
		d.screen.Draw(lasting, nil)
	}
}

func (d *display) block(now time.Time) (lines []live.Line) {
	width := 0
	for _, a := range d.running {
		width = max(width, len(a.name))
	}
	for _, a := range d.running {
		lines = append(lines, live.Line{
			{Colour: live.Cyan, Text: fmt.Sprintf("%6s  ", stopwatch(now.Sub(a.since)))},
			{Text: fmt.Sprintf("%-*s  ", width, a.name)}, {Colour: live.Faint, Text: a.step},
		})
	}
	done := 0
	var counts live.Line
	for _, status := range []results.Status{results.Failed, results.Errored, results.Passed, results.KnownIssue, results.Skipped} {
		if count := d.counts[status]; count > 0 {
			done += count
			counts = append(counts, live.Span{Text: ", "}, live.Span{Colour: statusColours[status], Text: fmt.Sprintf("%d %s", count, status)})
		}
	}
	return append(lines, slices.Concat(
		live.Line{{Colour: live.Bold, Text: fmt.Sprintf("%6s  %d/%d done", stopwatch(now.Sub(d.began)), done, d.total)}},
		counts, live.Line{{Text: fmt.Sprintf(", %d running", len(d.running))}}))
}

func stopwatch(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}
