package explain

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/registration"
)

// Kind sorts the things that happen. A change of several kinds at once has the most telling one.
type Kind string

// The kinds that are about an object.
const (
	Change    Kind = "change"
	Condition Kind = "condition"
	Taint     Kind = "taint"
	Deletion  Kind = "deletion"
	Eviction  Kind = "eviction"
	Refusal   Kind = "refusal"
	Event     Kind = "event"
	Forgery   Kind = "forgery"
)

// The kinds that only a call to AWS has. It may also be a Deletion or a Refusal.
const (
	Launch  Kind = "launch"
	Message Kind = "message"
	// Poll is a call that changes nothing, and Call any other.
	Poll Kind = "poll"
	Call Kind = "call"
)

// The kinds that are about the attempt as a whole.
const (
	Step       Kind = "step"
	Controller Kind = "controller"
	Teardown   Kind = "teardown"
)

func (k Kind) isHeading() bool { return k == Step || k == Controller || k == Teardown }

// Line is one thing that happened, in words.
type Line struct {
	Offset time.Duration
	About  history.Ref
	Kind   Kind
	What   string
	// Label is What in a word or two, where there is such a word.
	Label string

	breach bool
	// resources are those that a call to AWS names.
	resources []string
	// repeats counts the later lines that are folded into this one, and until is the last of them.
	repeats int
	until   time.Duration
}

func (l Line) isAbout(ref history.Ref) bool {
	return l.About.Kind == ref.Kind && l.About.Name == ref.Name && l.About.Namespace == ref.Namespace
}

// Describer turns the records of one history into lines.
type Describer struct {
	start    time.Time
	previous map[types.UID]*history.Change
	// claims has the name of each EC2 instance's NodeClaim, by the instance's id.
	claims func() map[string]string
}

// NewDescriber returns a Describer that has seen no record yet.
func NewDescriber(h *history.History) Describer {
	return Describer{
		start: h.Start, previous: map[types.UID]*history.Change{},
		claims: sync.OnceValue(func() map[string]string { return claimsByInstance(h) }),
	}
}

// Describe returns a record's line, and reports whether it is worth showing. Of an object's versions it needs all, in their order, or none.
func (n Describer) Describe(record history.Record) (Line, bool) {
	var l Line
	switch change := record.Change; {
	case record.Step != "":
		l = Line{Kind: Step, What: record.Step}
	case record.Controller != nil:
		l = describeController(record.Controller)
	case record.Teardown != nil && record.Teardown.Settled:
		l = Line{Kind: Teardown, What: "teardown has ended"}
	case record.Teardown != nil:
		l = Line{Kind: Teardown, What: "teardown: removing the spec's objects"}
	case record.Forgery != nil:
		l = Line{Kind: Forgery, About: record.Forgery.Object, Label: "status by the spec",
			What: fmt.Sprintf("the spec wrote the status of version %d in its owner's place", record.Forgery.Version)}
	case record.Request != nil && record.Request.Object.Kind != "ConfigMap":
		l = describeRequest(record.Request)
	case record.AWS != nil:
		l = describeCall(record.AWS, n.claims())
	case change == nil:
	case change.Ref.Kind == "Event":
		l = describeEvent(change)
	case change.Ref.Kind == "ConfigMap":
		l = n.describeInstance(change)
	default:
		l = describeChange(n.previous[change.Ref.UID], change)
		n.previous[change.Ref.UID] = change
	}
	l.Offset = max(record.Time.Sub(n.start), 0)
	return l, l.What != ""
}

func describeController(c *history.Controller) Line {
	if !c.Running {
		return Line{Kind: Controller, Label: "stopped", What: "Karpenter is stopped"}
	}
	var settings []string
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		settings = append(settings, name+"="+c.Settings[name])
	}
	name := strings.TrimSpace("Karpenter " + c.Release)
	return Line{Kind: Controller, Label: "started", What: name + " starts with " + cmp.Or(strings.Join(settings, " "), "its defaults")}
}

// describeRequest covers deletions, evictions and refusals. Other writes show in the change that they made.
func describeRequest(r *history.Request) Line {
	l, action := Line{About: r.Object, Kind: Deletion, Label: "deleted by " + r.User}, strings.ToUpper(r.Verb)
	switch {
	case r.Subresource == "eviction":
		l.Kind, l.Label, action = Eviction, "evicted", "eviction"
	case strings.Contains(r.Message, registration.PolicyName):
		// Every simulated Node has some of these.
		return Line{}
	case r.Verb != "delete" && (r.Code < http.StatusBadRequest || r.Code == http.StatusConflict):
		return Line{}
	}
	if r.DryRun {
		l.Kind, l.Label, action = Change, "", "dry-run "+action
	}
	switch {
	case r.Code == http.StatusNotFound, r.Code == http.StatusConflict: // lost a race, and was not refused
		l.Kind, l.Label = Change, ""
	case r.Code >= http.StatusBadRequest:
		l.Kind, l.Label = Refusal, strconv.Itoa(int(r.Code))
	}
	l.What = fmt.Sprintf("%s by %s, %d %s", action, r.User, r.Code, r.Message)
	return l
}

func describeEvent(change *history.Change) Line {
	event, err := history.As[*corev1.Event](change)
	// Karpenter echoes every change of a condition in an event, and the object's own line tells that already.
	if err != nil || change.Gone() || event.InvolvedObject.Name == "" || strings.HasPrefix(event.Message, "Status condition transitioned") {
		return Line{}
	}
	about := event.InvolvedObject
	return Line{
		About: history.Ref{Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}, Kind: Event, Label: event.Reason,
		What: fmt.Sprintf("event %s from %s: %s", event.Reason, cmp.Or(event.Source.Component, event.ReportingController), event.Message),
	}
}
