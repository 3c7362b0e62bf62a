package api

import (
	"net/http"
	"time"

	"github.com/google/uuid"

	"github.com/plumbline/plumbline/kwok/aws"
)

// event is what EventBridge puts on the queue.
type event struct {
	Version    string      `json:"version"`
	ID         string      `json:"id"`
	Source     string      `json:"source"`
	DetailType string      `json:"detail-type"`
	Account    string      `json:"account"`
	Region     string      `json:"region"`
	Time       string      `json:"time"`
	Resources  []string    `json:"resources"`
	Detail     eventDetail `json:"detail"`
}

type eventDetail struct {
	Instance string `json:"instance-id,omitempty"`
	Action   string `json:"instance-action,omitempty"`
	State    string `json:"state,omitempty"`

	Service  string   `json:"service,omitempty"`
	Code     string   `json:"eventTypeCode,omitempty"`
	Category string   `json:"eventTypeCategory,omitempty"`
	Affected []entity `json:"affectedEntities,omitempty"`
}

type entity struct {
	Value string `json:"entityValue"`
}

func (w *world) notify(_ *http.Request, notice aws.Notice) (nothing, error) {
	now := time.Now()
	e := event{
		Version: "0", ID: uuid.NewString(), Source: "aws.ec2", Account: aws.AccountID, Region: aws.Region, Time: timestamp(now),
		Resources: []string{arn("ec2", "instance/"+notice.Instance)}, Detail: eventDetail{Instance: notice.Instance},
	}
	switch notice.Kind {
	case aws.SpotInterruption:
		e.DetailType, e.Detail.Action = "EC2 Spot Instance Interruption Warning", "terminate"
	case aws.RebalanceRecommendation:
		e.DetailType = "EC2 Instance Rebalance Recommendation"
	case aws.ReservationInterruption:
		e.DetailType, e.Detail.Action = "EC2 Capacity Reservation Instance Interruption Warning", "terminate"
	case aws.Running, aws.Stopping, aws.Stopped, aws.ShuttingDown, aws.Terminated:
		e.DetailType, e.Detail.State = "EC2 Instance State-change Notification", string(notice.Kind)
	case aws.ScheduledChange:
		e.Source, e.DetailType, e.Resources = "aws.health", "AWS Health Event", []string{notice.Instance}
		e.Detail = eventDetail{Service: "EC2", Code: "AWS_EC2_INSTANCE_RETIREMENT_SCHEDULED", Category: "scheduledChange", Affected: []entity{{notice.Instance}}}
	default:
		return nothing{}, nonsensef("Notice.Kind is %q, but must be %s, %s, %s, %s or a state such as %s",
			notice.Kind, aws.SpotInterruption, aws.RebalanceRecommendation, aws.ReservationInterruption, aws.ScheduledChange, aws.Stopping)
	}
	if _, found := w.instance(notice.Instance); !found {
		return nothing{}, nonsensef("Notice.Instance is %q, but there is no such instance", notice.Instance)
	}
	w.messages = append(w.messages, &message{id: uuid.NewString(), instance: notice.Instance, body: string(encodeJSON(e)), sent: now})
	w.announce()
	return nothing{}, nil
}
