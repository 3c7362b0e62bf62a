// Package timeline lays a history out as lanes along one time axis, for report.html to draw.
// However long the history, the timeline has a bounded size.
package timeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	// maxItems bounds the steps, and each lane's marks and phases.
	maxItems   = 120
	textWidth  = 600
	labelWidth = 40
)

// Millis counts from the start of the history.
type Millis int64

// Timeline is what the report draws for one attempt.
type Timeline struct {
	// End is the time of the last record.
	End   Millis  `json:"end"`
	Steps []Span  `json:"steps,omitempty"`
	Lanes []*Lane `json:"lanes,omitempty"`
	// Teardown is when the removal of the spec's objects began, and Failure when the attempt went wrong.
	Teardown *Millis `json:"teardown,omitempty"`
	Failure  *Millis `json:"failure,omitempty"`
	// Notes say what is left out.
	Notes []string `json:"notes,omitempty"`
}

// Span is a step of the spec, or a phase of a lane.
type Span struct {
	From Millis `json:"from"`
	To   Millis `json:"to"`
	Name string `json:"name"`
}

// Mark is something that happened once, or several times alike.
type Mark struct {
	At   Millis       `json:"at"`
	Kind explain.Kind `json:"kind"`
	// Of is the kind of object, in a lane that has two.
	Of    string `json:"of,omitempty"`
	Text  string `json:"text"`
	Label string `json:"label,omitempty"`
	// Repeats counts the times after the first, and Until is the last of them.
	Repeats int    `json:"repeats,omitempty"`
	Until   Millis `json:"until,omitempty"`
}

// Of lays out a history. The subject always has a lane. It and failed are zero if nothing went wrong.
func Of(h *history.History, subject history.Ref, failed time.Time) Timeline {
	var c Timeline
	since := func(t time.Time) Millis { return Millis(max(t.Sub(h.Start), 0).Milliseconds()) }
	if !failed.IsZero() {
		c.Failure = new(since(failed))
	}
	records := h.Records()
	lanes := lanesOf(h, records, subject)
	c.Lanes, c.Notes = lanes.choose()
	controller := &Lane{Kind: "Controller", Name: "Karpenter"}
	controller.enter(0, up)
	calls := &cloud{Lane: Lane{Kind: "Calls to the cloud", Name: "AWS", Cloud: true}}

	describer := explain.NewDescriber(h)
	for _, record := range records {
		c.End = since(record.Time)
		// Decoding is what takes the time, so objects without a lane are passed over unread.
		if lanes.hides(record) {
			continue
		}
		if change := record.Change; change != nil && lanes.lane(change.Ref) != nil {
			lanes.lane(change.Ref).follow(c.End, change)
		}
		line, notable := describer.Describe(record)
		switch lane := lanes.lane(line.About); {
		case !notable:
		case record.AWS != nil:
			calls.add(c.End, record.AWS, line)
		case line.Kind == explain.Step:
			c.Steps = begin(c.Steps, c.End, text.Line(line.What, textWidth))
		case line.Kind == explain.Teardown && c.Teardown == nil:
			c.Teardown, c.Steps = new(c.End), begin(c.Steps, c.End, "")
		case line.Kind == explain.Controller:
			controller.note(c.End, line)
			controller.enter(c.End, lo.Ternary(record.Controller.Running, up, stopped))
		case lane != nil && lane.shown:
			lane.note(c.End, line)
		}
	}
	if len(controller.Marks) > 0 {
		c.Lanes = slices.Insert(c.Lanes, 0, controller)
	}
	c.finish(calls)
	if h.Unaudited {
		c.Notes = append(c.Notes, "The cluster gave no audit log, so evictions, refusals and other requests are not shown.")
	}
	return c
}

// finish ends what is still under way, and drops what is too much to draw.
func (c *Timeline) finish(calls *cloud) {
	focus := lo.FromPtrOr(c.Failure, c.End)
	omitted := 0
	start := func(s Span) Millis { return s.From }
	c.Steps = truncate(begin(c.Steps, c.End, ""), start, focus, &omitted)
	for _, lane := range c.Lanes {
		lane.Phases = truncate(begin(lane.Phases, c.End, ""), start, focus, &omitted)
		lane.Marks = truncate(lane.Marks, func(m Mark) Millis { return m.At }, focus, &omitted)
	}
	if lane := calls.finish(focus, &omitted); lane != nil {
		c.Lanes = slices.Insert(c.Lanes, 0, lane)
	}
	if omitted > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("%d entries of crowded lanes are left out.", omitted))
	}
	if len(c.Notes) > 0 {
		c.Notes = append(c.Notes, "The rest is in timeline.txt.")
	}
}

// openEnded is the end of a span that has none yet.
const openEnded Millis = -1

// begin ends the span that is under way, and starts another unless name is empty.
func begin(spans []Span, at Millis, name string) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].To == openEnded {
		spans[last].To = at
	}
	if name == "" {
		return spans
	}
	return append(spans, Span{From: at, To: openEnded, Name: name})
}

// truncate keeps the first items and those around the focus, and adds the number of the others to omitted.
func truncate[T any](items []T, at func(T) Millis, focus Millis, omitted *int) []T {
	if len(items) <= maxItems {
		return items
	}
	const head, tail = maxItems / 4, maxItems / 4
	end := len(items)
	if next := slices.IndexFunc(items, func(item T) bool { return at(item) > focus }); next >= 0 {
		end = min(max(next+tail, maxItems), end)
	}
	*omitted += len(items) - maxItems
	return slices.Concat(items[:head], items[end-maxItems+head:end])
}
