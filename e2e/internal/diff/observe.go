package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/crd"
)

// sort is what a fact names.
type sort int

// The first two are only occasions for the others.
const (
	fullScrape sort = iota
	objectKind
	metricName
	metricType
	labelName
	labelValue
	conditionType
	conditionReason
	eventReason
)

// fact is one name that Karpenter used, in one place.
type fact struct {
	sort sort
	// owner is the metric or the kind, and within the label or the condition type, as far as the name has them.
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
	case fullScrape, objectKind, metricName:
	}
	return fact{sort: fullScrape}
}

func (f fact) compare(other fact) int {
	return cmp.Or(cmp.Compare(f.sort, other.sort), cmp.Compare(f.owner, other.owner), cmp.Compare(f.within, other.within), cmp.Compare(f.name, other.name))
}

// observations are the facts of one history, each with the text that a rename would keep: a metric's help, or an event's first message.
type observations map[fact]string

// note copies the strings, which would otherwise keep a whole scrape in memory.
func (o observations) note(f fact, gloss string) {
	if _, noted := o[f]; !noted {
		o[fact{f.sort, strings.Clone(f.owner), strings.Clone(f.within), strings.Clone(f.name)}] = strings.Clone(gloss)
	}
}

func observe(h *history.History) (observations, error) {
	seen, names := observations{}, map[string]bool{}
	var scrapes []string
	for _, record := range h.Records() {
		if record.Metrics != "" {
			scrapes = append(scrapes, record.Metrics)
		}
		if change := record.Change; change != nil {
			names[change.Ref.Name] = true
			if err := seen.noteChange(change); err != nil {
				return nil, fmt.Errorf("the field change.object of %s: %w", change.Ref, err)
			}
		}
	}
	if err := seen.noteScrapes(scrapes, names); err != nil {
		return nil, fmt.Errorf("the field metrics: %w", err)
	}
	return seen, nil
}

func (o observations) noteChange(change *history.Change) error {
	kind := change.Ref.Kind
	if kind == history.KindOf[*corev1.Event]() {
		event, err := history.As[*corev1.Event](change)
		if err == nil && cmp.Or(event.Source.Component, event.ReportingController) == history.KarpenterUser {
			o.note(fact{sort: eventReason, owner: event.InvolvedObject.Kind, name: event.Reason}, event.Message)
		}
		return err
	}
	o.note(fact{sort: objectKind, name: kind}, "")
	if kind == history.KindOf[*corev1.Pod]() || kind == history.KindOf[*corev1.Node]() {
		return nil // the most numerous, and their conditions are Kubernetes'
	}
	var object metav1.TypeMeta
	if err := json.Unmarshal(change.Object, &object); err != nil {
		return err
	}
	if group := object.GroupVersionKind().Group; !crd.IsKarpenters(group) && group != crd.BufferGroup {
		return nil
	}
	for _, condition := range change.Common().Status.Conditions {
		o.note(fact{sort: conditionType, owner: kind, name: condition.Type}, "")
		// A condition with nothing to say gives its type as the reason.
		if condition.Reason != condition.Type {
			o.note(fact{sort: conditionReason, owner: kind, within: condition.Type, name: condition.Reason}, "")
		}
	}
	return nil
}
