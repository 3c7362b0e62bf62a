package api

import (
	"cmp"
	"crypto/md5"
	"encoding/hex"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	// queueURL is only a name: an SDK sends to its endpoint, whatever the host in it.
	queueURL = "https://sqs." + aws.Region + ".amazonaws.com/" + aws.AccountID + "/" + aws.Queue

	maxBatch                 = 10
	maxWaitSeconds           = 20
	defaultVisibilitySeconds = 30
	maxVisibilitySeconds     = 12 * 60 * 60
)

type message struct {
	id, instance, body string
	sent, hiddenUntil  time.Time
	// receipts has one for each delivery.
	receipts []string
	deleted  bool
}

type (
	queueInput  struct{ QueueName string }
	queueOutput struct {
		QueueURL string `json:"QueueUrl"`
	}
	receiveInput struct {
		QueueURL                             string `json:"QueueUrl"`
		MaxNumberOfMessages, WaitTimeSeconds int
		VisibilityTimeout                    *int
		// A message has no attributes of its own, and of the system's only SentTimestamp.
		AttributeNames, MessageSystemAttributeNames, MessageAttributeNames []string
	}
	delivery struct {
		ID                             string `json:"MessageId"`
		ReceiptHandle, Body, MD5OfBody string
		Attributes                     struct{ SentTimestamp string }
	}
	receiveOutput struct {
		Messages []delivery `json:",omitempty"`
	}
	deleteInput struct {
		QueueURL      string `json:"QueueUrl"`
		ReceiptHandle string
	}
)

func noSuchQueue() *fault { return refuse("QueueDoesNotExist", "The specified queue does not exist.") }

func (*world) getQueueURL(r *request, in queueInput) (queueOutput, *fault) {
	r.call.Resources = []string{in.QueueName}
	if in.QueueName != aws.Queue {
		return queueOutput{}, noSuchQueue()
	}
	return queueOutput{queueURL}, nil
}

func (w *world) receiveMessage(r *request, in receiveInput) (out receiveOutput, _ *fault) {
	batch, visibility := cmp.Or(in.MaxNumberOfMessages, 1), lo.FromPtrOr(in.VisibilityTimeout, defaultVisibilitySeconds)
	switch {
	case in.QueueURL != queueURL:
		return out, noSuchQueue()
	case batch < 1 || batch > maxBatch:
		return out, refuse("InvalidParameterValue", "MaxNumberOfMessages must be from 1 to %d.", maxBatch)
	case in.WaitTimeSeconds < 0 || in.WaitTimeSeconds > maxWaitSeconds:
		return out, refuse("InvalidParameterValue", "WaitTimeSeconds must be from 0 to %d.", maxWaitSeconds)
	case visibility < 0 || visibility > maxVisibilitySeconds:
		return out, refuse("InvalidParameterValue", "VisibilityTimeout must be from 0 to %d.", maxVisibilitySeconds)
	}
	deadline := time.Now().Add(time.Duration(in.WaitTimeSeconds) * time.Second)
	for {
		now, wake := time.Now(), deadline
		for _, m := range w.messages {
			switch {
			case m.deleted:
			case m.hiddenUntil.After(now):
				wake = lo.Earliest(wake, m.hiddenUntil)
			case len(out.Messages) < batch:
				m.hiddenUntil = now.Add(time.Duration(visibility) * time.Second)
				out.Messages = append(out.Messages, m.deliver())
				r.call.Resources = append(r.call.Resources, m.instance)
			}
		}
		if len(out.Messages) > 0 || !now.Before(deadline) || !w.await(r.ctx, wake) {
			return out, nil
		}
	}
}

func (m *message) deliver() delivery {
	sum := md5.Sum([]byte(m.body))
	d := delivery{ID: m.id, ReceiptHandle: uuid.NewString(), Body: m.body, MD5OfBody: hex.EncodeToString(sum[:])}
	d.Attributes.SentTimestamp = strconv.FormatInt(m.sent.UnixMilli(), 10)
	m.receipts = append(m.receipts, d.ReceiptHandle)
	return d
}

func (w *world) deleteMessage(r *request, in deleteInput) (nothing, *fault) {
	if in.QueueURL != queueURL {
		return nothing{}, noSuchQueue()
	}
	m, found := lo.Find(w.messages, func(m *message) bool { return slices.Contains(m.receipts, in.ReceiptHandle) })
	if !found {
		return nothing{}, refuse("ReceiptHandleIsInvalid", "The input receipt handle %q is not a valid receipt handle.", in.ReceiptHandle)
	}
	m.deleted, r.call.Resources = true, []string{m.instance}
	return nothing{}, nil
}
