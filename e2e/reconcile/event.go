package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// Event wants Karpenter to emit an event about the object, with this reason and all these texts in its message.
// Case is ignored in the message, as it differs between releases. Events from anyone else do not count.
func Event(reason string, texts ...string) Condition { return eventOfType("", reason, texts) }

// Warning is [Event] for the type Warning only.
func Warning(reason string, texts ...string) Condition {
	return eventOfType(corev1.EventTypeWarning, reason, texts)
}

// Normal is [Event] for the type Normal only.
func Normal(reason string, texts ...string) Condition {
	return eventOfType(corev1.EventTypeNormal, reason, texts)
}

func eventOfType(eventType, reason string, texts []string) Condition {
	wants := "to get the " + strings.TrimSpace(eventType+" event ") + " " + reason
	if len(texts) > 0 {
		wants += fmt.Sprintf(" with %q", texts)
	}
	return Condition{wants: wants, occurs: func(h *history.History, subject history.Ref) (matches []history.Record, others []string, _ error) {
		for _, record := range h.Events(subject) {
			event, err := history.As[*corev1.Event](record.Change)
			if err != nil {
				return nil, nil, err
			}
			if cmp.Or(event.Source.Component, event.ReportingController) != "karpenter" || event.Reason != reason {
				continue
			}
			switch {
			case slices.ContainsFunc(texts, func(text string) bool { return !containsFold(event.Message, text) }):
				others = append(others, fmt.Sprintf("%q", event.Message))
			case eventType != "" && event.Type != eventType:
				others = append(others, "one of the type "+event.Type)
			default:
				matches = append(matches, record)
			}
		}
		return matches, others, nil
	}}
}

// BudgetBlocked wants Karpenter to say of a NodePool that it had a node to disrupt for this reason, and no budget for it.
func BudgetBlocked(reason karpv1.DisruptionReason) Condition {
	return Event("DisruptionBlocked", fmt.Sprintf("No allowed disruptions for disruption reason %s due to blocking budget", reason))
}

// DisruptedFor wants Karpenter to say of a Node or NodeClaim that it is terminating it voluntarily, for this reason.
func DisruptedFor(reason karpv1.DisruptionReason) Condition {
	return Event("DisruptionTerminating", string(reason))
}

func containsFold(s, text string) bool {
	return strings.Contains(strings.ToLower(s), strings.ToLower(text))
}
