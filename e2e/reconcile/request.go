package reconcile

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/plumbline/plumbline/e2e/history"
)

// ErrUnaudited refuses a question about requests where there is no audit log, whose silence would pass for an answer.
var ErrUnaudited = errors.New("the history has no audit log")

// EvictionRequested wants Karpenter to ask for a pod's eviction, whatever the answer.
func EvictionRequested() Condition {
	return request("to be sent an eviction by Karpenter", "create", "eviction", 0)
}

// EvictionRefused wants the API server to answer Karpenter's eviction of a pod with 429, as a PodDisruptionBudget makes it.
func EvictionRefused() Condition {
	return request("to have Karpenter's eviction refused with 429", "create", "eviction", http.StatusTooManyRequests)
}

// Evicted wants the API server to grant Karpenter's eviction of a pod.
func Evicted() Condition {
	return request("to be evicted by Karpenter", "create", "eviction", http.StatusCreated)
}

// DeleteRequested wants Karpenter to send a DELETE for the object. For a pod, that goes around its PodDisruptionBudget.
func DeleteRequested() Condition {
	return request("to be sent a DELETE by Karpenter", "delete", "", 0)
}

// request matches Karpenter's requests in the audit log. A code of 0 matches any.
func request(wants, verb, subresource string, code int32) Condition {
	return Condition{wants: wants, occurs: func(h *history.History, subject history.Ref) (matches []history.Record, others []string, _ error) {
		if h.Unaudited {
			return nil, nil, fmt.Errorf("%q: %w", wants, ErrUnaudited)
		}
		if subresource == "eviction" && subject.Kind != "Pod" {
			return nil, nil, fmt.Errorf("%q: %s is not a Pod", wants, subject)
		}
		for _, record := range h.Requests(subject) {
			switch r := record.Request; {
			case r.Verb != verb || r.Subresource != subresource || r.DryRun:
			case r.User == history.KarpenterUser && (code == 0 || r.Code == code):
				matches = append(matches, record)
			default:
				others = append(others, fmt.Sprintf("one by %s, answered with %d", r.User, r.Code))
			}
		}
		return matches, others, nil
	}}
}
