package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// lastingReason is how long a condition must keep a reason for that to be more than a passing state.
const lastingReason = 5 * time.Second

// sort is what a fact names.
type sort int

// The first three are only occasions for the others.
const (
	fullScrape sort = iota
	objectKind
	anyAWSCall
	metricName
	metricType
	labelName
	labelValue
	conditionType
	conditionReason
	eventReason
	awsAction
)

// fact is one name that Karpenter used, in one place.
type fact struct {
	sort sort
	// owner is the metric, the kind or the AWS service, and within the label or the condition type, as far as the name has them.
	owner, within, name string
}

// occasion is what an attempt must have seen, for it to have had a chance of seeing the fact.
func (f fact) occasion() fact {
	switch f.sort {
	case metricType, labelName:
		return fact{sort: metricName, name: f.owner}
	case labelValue:
		return fact{sort: labelName, owner: f.owner, name: f.within}
	case conditionType, eventReason:
		return fact{sort: objectKind, name: f.owner}
	case conditionReason:
		return fact{sort: conditionType, owner: f.owner, name: f.within}
	case awsAction:
		return fact{sort: anyAWSCall}
	case fullScrape, objectKind, anyAWSCall, metricName:
	}
	return fact{sort: fullScrape}
}

func (f fact) compare(other fact) int {
	return cmp.Or(cmp.Compare(f.sort, other.sort), cmp.Compare(f.owner, other.owner), cmp.Compare(f.within, other.within), cmp.Compare(f.name, other.name))
}

// observations are the facts of one history.
type observations map[fact]observation

type observation struct {
	// gloss is the text that a rename would keep: a metric's type and help, or an event's first message.
	gloss string
	// transient says that it was a passing state or a timer's call, which a history has or lacks as the timing has it.
	transient bool
}

// note copies the strings, which would otherwise keep a whole scrape in memory.
func (o observations) note(f fact, gloss string) {
	if earlier, noted := o[f]; !noted || earlier.transient {
		o[fact{f.sort, strings.Clone(f.owner), strings.Clone(f.within), strings.Clone(f.name)}] = observation{gloss: strings.Clone(gloss)}
	}
}

func (o observations) noteTransient(f fact) {
	if _, noted := o[f]; !noted {
		o[f] = observation{transient: true}
	}
}

func observe(h *history.History) (observations, error) {
	seen, objects, names := observations{}, map[history.Ref]bool{}, map[string]bool{}
	var scrapes []string
	for _, record := range h.Records() {
		var err error
		switch change := record.Change; {
		case record.Metrics != "":
			scrapes = append(scrapes, record.Metrics)
		case record.AWS != nil:
			seen.noteCall(record.AWS)
		case change == nil:
		case change.Ref.Kind == history.KindOf[*corev1.Event]():
			err = seen.noteEvent(change)
		case !objects[change.Ref]:
			objects[change.Ref], names[change.Ref.Name] = true, true
			err = seen.noteObject(h.Versions(change.Ref))
		}
		if err != nil {
			return nil, fmt.Errorf("the field change.object of %s: %w", record.Change.Ref, err)
		}
	}
	if err := seen.noteScrapes(scrapes, names); err != nil {
		return nil, fmt.Errorf("the field metrics: %w", err)
	}
	return seen, nil
}

func (o observations) noteEvent(change *history.Change) error {
	event, err := history.As[*corev1.Event](change)
	if err == nil && cmp.Or(event.Source.Component, event.ReportingController) == history.KarpenterUser {
		o.note(fact{sort: eventReason, owner: event.InvolvedObject.Kind, name: event.Reason}, event.Message)
	}
	return err
}

// noteObject leaves out the conditions of Kubernetes' own kinds.
func (o observations) noteObject(versions []history.Record) error {
	kind := versions[0].Change.Ref.Kind
	o.note(fact{sort: objectKind, name: kind}, "")
	var object metav1.TypeMeta
	if err := json.Unmarshal(versions[0].Change.JSON(), &object); err != nil {
		return err
	}
	if group := object.GroupVersionKind().Group; !crd.IsKarpenters(group) && group != crd.BufferGroup {
		return nil
	}
	held := map[fact]time.Duration{}
	for i, version := range versions {
		lasted := versions[min(i+1, len(versions)-1)].Time.Sub(version.Time)
		for _, condition := range version.Change.Common().Status.Conditions {
			o.note(fact{sort: conditionType, owner: kind, name: condition.Type}, "")
			// A condition with nothing to say gives its type as the reason.
			if condition.Reason != condition.Type {
				held[fact{sort: conditionReason, owner: kind, within: condition.Type, name: condition.Reason}] += lasted
			}
		}
	}
	for reason, lasted := range held {
		if lasted >= lastingReason {
			o.note(reason, "")
		} else {
			o.noteTransient(reason)
		}
	}
	return nil
}
