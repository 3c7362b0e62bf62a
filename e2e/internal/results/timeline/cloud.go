package timeline

import (
	"cmp"
	"slices"

	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/kwok/aws"
)

// cloud is the lane of the calls to the simulated AWS.
type cloud struct {
	Lane
	// polls has one mark for each action that changes nothing, however often it is called.
	polls []Mark
}

func (c *cloud) add(at Millis, call *aws.Call, line explain.Line) {
	if line.Kind != explain.Poll {
		c.note(at, line)
		return
	}
	action := text.Line(aws.Call{Service: call.Service, Action: call.Action, DryRun: call.DryRun}.String(), textWidth)
	if i := slices.IndexFunc(c.polls, func(m Mark) bool { return m.Text == action }); i >= 0 {
		c.polls[i].Repeats++
		c.polls[i].Until = at
	} else if len(c.polls) < maxItems {
		c.polls = append(c.polls, Mark{At: at, Kind: explain.Poll, Text: action})
	}
}

// finish returns the lane, or nil if there was no call. Lesser calls never take the place of a launch, a termination, a message or a refusal.
func (c *cloud) finish(focus Millis, omitted *int) *Lane {
	if all := len(c.Marks); all > maxItems {
		c.Marks = slices.DeleteFunc(c.Marks, func(m Mark) bool { return m.Kind == explain.Call })
		*omitted += all - len(c.Marks)
	}
	c.Marks = slices.Concat(truncate(c.Marks, func(m Mark) Millis { return m.At }, focus, omitted), c.polls)
	if len(c.Marks) == 0 {
		return nil
	}
	slices.SortStableFunc(c.Marks, func(a, b Mark) int { return cmp.Compare(a.At, b.At) })
	return &c.Lane
}
