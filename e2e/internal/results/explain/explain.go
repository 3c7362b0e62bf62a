// Package explain describes what happened in a spec that did not pass. It is a pure function of the history and the log.
package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// How many lines each part shows, from its end. The evidence folder has them all.
const (
	ownLines     = 30
	eventLines   = 12
	relatedLines = 25
	awsLines     = 15
	logLines     = 12
)

// Whose fault it is.
const (
	FaultProduct = "product: the rest of the cluster kept working, and the history has no gap"
	// FaultProductOrCluster is for a cluster whose processes plumbline does not watch.
	FaultProductOrCluster = "product, unless the cluster is unhealthy: its API server kept working and the history has no gap, but its other processes are not plumbline's to watch"
	FaultEnvironment      = "environment: the run broke, so there is no verdict on this behaviour"
	FaultSpec             = "spec: this says nothing about Karpenter"
)

// Explanation is what there is to know about a spec that failed or errored.
type Explanation struct {
	Headline string
	// Step and Location say where in the spec it happened.
	Step, Location string
	Expected       string
	Observed       string
	Fault          string
	// History is nil if the spec never began.
	History      *history.History
	Subjects     []history.Ref
	Breach       *history.Record
	KarpenterLog []byte
	Evidence     string
	Rerun        string
}

func (s Explanation) String() string {
	var out strings.Builder
	out.WriteString(s.Headline + "\n")
	part := func(label, content string) {
		for line := range strings.Lines(content) {
			fmt.Fprintf(&out, "%-9s %s\n", label, strings.TrimRight(line, "\n"))
			label = ""
		}
	}
	part("step", s.Step)
	part("at", s.Location)
	part("expected", s.Expected)
	part("observed", s.Observed)
	part("fault", s.Fault)
	if s.History != nil {
		related := relatives(s.History, s.Subjects)
		var own, events, others []Line
		lines := timeline(s.History, s.Breach)
		for _, l := range lines {
			switch subject := slices.ContainsFunc(s.Subjects, l.isAbout); {
			case subject && l.Kind == Event:
				events = append(events, l)
			case subject:
				own = append(own, l)
			case l.Kind == Controller, l.Kind == Teardown, slices.ContainsFunc(related, l.isAbout):
				others = append(others, l)
			}
		}
		if len(s.Subjects) > 0 {
			part("history", lastOf(render(own), ownLines))
			part("events", lastOf(render(events), eventLines))
		}
		part("related", lastOf(render(others), relatedLines))
		if len(s.History.AWSCalls()) > 0 {
			part("aws", lastOf(render(callsAbout(s.History, lines, slices.Concat(s.Subjects, related))), awsLines))
		}
		part("log", lastOf(logAbout(s.KarpenterLog, s.History.Start, slices.Concat(s.Subjects, related)), logLines))
	}
	part("evidence", s.Evidence)
	part("rerun", s.Rerun)
	return text.Printable(out.String())
}

func lastOf(lines []string, limit int) string {
	if len(lines) == 0 {
		return "none"
	}
	if omitted := len(lines) - limit; omitted > 0 {
		// The breach is what the reader came for, however long ago it was.
		kept := slices.DeleteFunc(slices.Clone(lines[:omitted]), func(l string) bool { return !strings.HasSuffix(l, breachMarker) })
		lines = slices.Concat(kept, []string{fmt.Sprintf("(%d earlier lines are in the evidence)", omitted-len(kept))}, lines[omitted:])
	}
	return strings.Join(lines, "\n")
}
