package explain

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	lineWidth = 220
	// nameWidth leaves enough of a kwok Node's long name to show its claim.
	nameWidth    = 32
	breachMarker = "   <- breach"
)

// line is one thing that happened, in words.
type line struct {
	offset time.Duration
	about  history.Ref
	what   string
	event  bool
	breach bool
}

func (l line) isAbout(ref history.Ref) bool {
	return l.about.Kind == ref.Kind && l.about.Name == ref.Name && l.about.Namespace == ref.Namespace
}

// Timeline tells a whole history, a line for each thing that happened.
func Timeline(h *history.History) string {
	return strings.Join(render(timeline(h, nil)), "\n") + "\n"
}

func timeline(h *history.History, breach *history.Record) []line {
	var lines []line
	previous := map[types.UID]*history.Change{}
	for _, record := range h.Records() {
		l := line{offset: max(record.Time.Sub(h.Start), 0)}
		l.breach = breach != nil && record.Change == breach.Change && record.Request == breach.Request
		switch change := record.Change; {
		case record.Step != "":
			l.what = "== " + record.Step
		case record.Request != nil && record.Request.Object.Kind != "ConfigMap":
			l.about, l.what = record.Request.Object, describeRequest(record.Request)
		case change == nil:
		case change.Ref.Kind == "Event":
			l.event = true
			l.about, l.what = describeEvent(change)
		case change.Ref.Kind == "ConfigMap":
			l.about, l.what = describeInstance(change)
		default:
			l.about, l.what = change.Ref, describeChange(previous[change.Ref.UID], change)
			previous[change.Ref.UID] = change
		}
		if l.what != "" {
			lines = append(lines, l)
		}
	}
	return lines
}

// describeRequest tells deletions, evictions and refusals. Other writes show in the change that they made.
func describeRequest(r *history.Request) string {
	action := strings.ToUpper(r.Verb)
	switch {
	case r.Subresource == "eviction":
		action = "eviction"
	case r.Verb != "delete" && (r.Code < http.StatusBadRequest || r.Code == http.StatusConflict):
		return ""
	}
	if r.DryRun {
		action = "dry-run " + action
	}
	return fmt.Sprintf("%s by %s, %d %s", action, r.User, r.Code, r.Message)
}

func describeEvent(change *history.Change) (history.Ref, string) {
	event, err := history.As[*corev1.Event](change)
	// Karpenter echoes every change of a condition in an event, and the object's own line tells that already.
	if err != nil || change.Gone() || event.InvolvedObject.Name == "" || strings.HasPrefix(event.Message, "Status condition transitioned") {
		return history.Ref{}, ""
	}
	about := event.InvolvedObject
	return history.Ref{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name},
		fmt.Sprintf("event %s from %s: %s", event.Reason, cmp.Or(event.Source.Component, event.ReportingController), event.Message)
}

// render aligns lines, and folds each run of equal ones into its first.
func render(lines []line) []string {
	width := 0
	for _, l := range lines {
		width = min(max(width, len(l.about.String())), nameWidth)
	}
	var out []string
	for i := 0; i < len(lines); {
		first, repeats := lines[i], 1
		for i+repeats < len(lines) && lines[i+repeats].about == first.about && lines[i+repeats].what == first.what && !lines[i+repeats].breach {
			repeats++
		}
		i += repeats
		row := fmt.Sprintf("%7s  %-*s  %s", seconds(first.offset), width, text.Line(first.about.String(), nameWidth), text.Line(first.what, lineWidth))
		if repeats > 1 {
			row += fmt.Sprintf(" (%d times, until %s)", repeats, seconds(lines[i-1].offset))
		}
		if first.breach {
			row += breachMarker
		}
		out = append(out, row)
	}
	return out
}

func seconds(offset time.Duration) string { return fmt.Sprintf("%+.1fs", offset.Seconds()) }
