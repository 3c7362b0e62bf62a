package api

import (
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

type xmlCheck struct {
	Status  string     `xml:"status"`
	Name    string     `xml:"details>item>name"`
	Outcome string     `xml:"details>item>status"`
	Since   *time.Time `xml:"details>item>impairedSince"`
}

type xmlEvent struct {
	Code string `xml:"code"`
}

type xmlStatus struct {
	ID       string     `xml:"instanceId"`
	Zone     string     `xml:"availabilityZone"`
	State    xmlState   `xml:"instanceState"`
	Instance xmlCheck   `xml:"instanceStatus"`
	System   xmlCheck   `xml:"systemStatus"`
	Events   []xmlEvent `xml:"eventsSet>item"`
}

var statuses = listing[xmlStatus]{
	key: func(s xmlStatus) string { return s.ID }, named: "InstanceId", missing: instanceNotFound,
	filters: map[string]func(xmlStatus) string{
		"instance-status.status": func(s xmlStatus) string { return s.Instance.Status },
		"system-status.status":   func(s xmlStatus) string { return s.System.Status },
		"event.code":             func(s xmlStatus) string { return lo.FirstOrEmpty(s.Events).Code },
	},
}

func (w *world) statusOf(i *instance) xmlStatus {
	passed := xmlCheck{Status: "ok", Name: "reachability", Outcome: "passed"}
	status := xmlStatus{ID: i.ID, Zone: i.Zone, State: stateOf(i), Instance: passed, System: passed}
	for _, impairment := range w.account.Impairments {
		if impairment.Instance != i.ID {
			continue
		}
		failed := xmlCheck{Status: "impaired", Name: passed.Name, Outcome: "failed", Since: new(impairment.Since.UTC())}
		switch impairment.Kind {
		case aws.InstanceCheckFailed:
			status.Instance = failed
		case aws.SystemCheckFailed:
			status.System = failed
		case aws.RetirementScheduled:
			status.Events = []xmlEvent{{string(impairment.Kind)}}
		}
	}
	return status
}

func (w *world) describeStatus(r *request) ([]byte, *fault) {
	found, next, refusal := statuses.describe(r, lo.Map(w.launched(), func(i *instance, _ int) xmlStatus { return w.statusOf(i) }))
	if refusal != nil {
		return nil, refusal
	}
	return ec2Reply(r, struct {
		Items []xmlStatus `xml:"instanceStatusSet>item"`
		Next  string      `xml:"nextToken,omitempty"`
	}{lo.Filter(found, func(s xmlStatus, _ int) bool { return s.State.Name == aws.Running }), next})
}
