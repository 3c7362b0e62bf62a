package explain

import (
	"bufio"
	"fmt"
	"io"
	"time"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	lineWidth = 220
	// nameWidth leaves enough of a kwok Node's long name to show its NodeClaim.
	nameWidth    = 32
	breachMarker = "   <- breach"
)

// WriteTimeline writes a whole history, a line for each thing that happened.
func WriteTimeline(w io.Writer, h *history.History) error {
	buffered := bufio.NewWriter(w)
	eachRow(timeline(h, nil), func(row string) { fmt.Fprintln(buffered, row) })
	return buffered.Flush()
}

func timeline(h *history.History, breach *history.Record) []Line {
	var lines []Line
	describer := NewDescriber(h)
	// Polls come between each other, so each is folded into the first like it since the last heading.
	polls := map[string]int{}
	for _, record := range h.Records() {
		l, notable := describer.Describe(record)
		l.breach, l.until = breach != nil && isSame(record, *breach), l.Offset
		switch first, again := polls[l.What]; {
		case !notable:
			continue
		case l.Kind.isHeading():
			clear(polls)
		case l.Kind == Poll && again && !l.breach:
			lines[first].repeats++
			lines[first].until = l.Offset
			continue
		case l.Kind == Poll:
			polls[l.What] = len(lines)
		}
		lines = append(lines, l)
	}
	return lines
}

// isSame leaves out the time, which putting records in order may have moved.
func isSame(a, b history.Record) bool {
	a.Time = b.Time
	return a == b
}

func render(lines []Line) (rows []string) {
	eachRow(lines, func(row string) { rows = append(rows, row) })
	return rows
}

// eachRow aligns lines, and folds each run of equal ones into its first.
func eachRow(lines []Line, emit func(string)) {
	width := 0
	for _, l := range lines {
		width = min(max(width, len(l.About.String())), nameWidth)
	}
	for i := 0; i < len(lines); {
		first := lines[i]
		for i++; i < len(lines) && lines[i].About == first.About && lines[i].What == first.What && !lines[i].breach; i++ {
			first.repeats += 1 + lines[i].repeats
			first.until = lines[i].until
		}
		if first.Kind.isHeading() {
			first.What = "== " + first.What
		}
		row := fmt.Sprintf("%7s  %-*s  %s", seconds(first.Offset), width, text.Line(first.About.String(), nameWidth), text.Line(first.What, lineWidth))
		if first.repeats > 0 {
			row += fmt.Sprintf(" (%d times, until %s)", first.repeats+1, seconds(first.until))
		}
		if first.breach {
			row += breachMarker
		}
		emit(row)
	}
}

func seconds(offset time.Duration) string { return fmt.Sprintf("%+.1fs", offset.Seconds()) }
