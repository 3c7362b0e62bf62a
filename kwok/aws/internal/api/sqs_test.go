package api_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	sqstypes "github.com/aws/aws-sdk-go-v2/service/sqs/types"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// poll starts to receive as the controller does. The SDK checks each body against its MD5.
func (g *rig) poll(wait, visibility int32) (queue *string, _ <-chan []sqstypes.Message) {
	client := sqs.NewFromConfig(g.config)
	queue = lo.Must(client.GetQueueUrl(g.ctx, &sqs.GetQueueUrlInput{QueueName: new(aws.Queue)})).QueueUrl
	return queue, lo.Async(func() []sqstypes.Message {
		return lo.Must(client.ReceiveMessage(g.ctx, &sqs.ReceiveMessageInput{
			QueueUrl: queue, MaxNumberOfMessages: 10, WaitTimeSeconds: wait, VisibilityTimeout: visibility,
			MessageSystemAttributeNames: []sqstypes.MessageSystemAttributeName{"SentTimestamp"}, MessageAttributeNames: []string{"All"},
		})).Messages
	})
}

func TestAMessageComesAgainUntilItIsDeleted(t *testing.T) {
	g := newRig(t)
	id, client := g.plant(), sqs.NewFromConfig(g.config)
	queue, polled := g.poll(20, 2)
	g.Consistently(polled).ShouldNot(Receive())
	g.Expect(g.control.Notify(g.ctx, aws.Notice{Kind: aws.SpotInterruption, Instance: id})).To(Succeed())
	first := <-polled
	_, polled = g.poll(0, 1)
	g.Expect(<-polled).To(BeEmpty())
	_, polled = g.poll(20, 1)
	again := <-polled
	g.Expect(again).To(ConsistOf(HaveField("MessageId", first[0].MessageId)))
	g.Expect(g.lastCall().Resources).To(ConsistOf(id))

	lo.Must(client.DeleteMessage(g.ctx, &sqs.DeleteMessageInput{QueueUrl: queue, ReceiptHandle: again[0].ReceiptHandle}))
	g.Expect(g.lastCall().Resources).To(ConsistOf(id))
	_, polled = g.poll(2, 1)
	g.Expect(<-polled).To(BeEmpty())
	g.Expect(code(client.DeleteMessage(g.ctx, &sqs.DeleteMessageInput{QueueUrl: queue, ReceiptHandle: new("x")}))).To(Equal("ReceiptHandleIsInvalid"))
	g.Expect(code(client.GetQueueUrl(g.ctx, &sqs.GetQueueUrlInput{QueueName: new("other")}))).To(Equal("QueueDoesNotExist"))
}

func TestNotices(t *testing.T) {
	g := newRig(t)
	id := g.plant()
	for kind, parts := range map[aws.NoticeKind][]string{
		aws.SpotInterruption:        {`"source":"aws.ec2","detail-type":"EC2 Spot Instance Interruption Warning"`, `"instance-id":"` + id},
		aws.RebalanceRecommendation: {`"source":"aws.ec2","detail-type":"EC2 Instance Rebalance Recommendation"`, `"instance-id":"` + id},
		aws.Stopping:                {`"source":"aws.ec2","detail-type":"EC2 Instance State-change Notification"`, `"instance-id":"` + id, `"state":"stopping"`},
		aws.Terminated:              {`"detail-type":"EC2 Instance State-change Notification"`, `"state":"terminated"`},
		aws.ReservationInterruption: {`"source":"aws.ec2","detail-type":"EC2 Capacity Reservation Instance Interruption Warning"`, `"instance-id":"` + id},
		aws.ScheduledChange:         {`"source":"aws.health","detail-type":"AWS Health Event"`, `"service":"EC2"`, `"eventTypeCategory":"scheduledChange"`, `"entityValue":"` + id},
	} {
		g.Expect(g.control.Notify(g.ctx, aws.Notice{Kind: kind, Instance: id})).To(Succeed())
		_, polled := g.poll(0, 600)
		messages := <-polled
		g.Expect(messages).To(HaveLen(1))
		for _, part := range append(parts, `"version":"0"`) {
			g.Expect(*messages[0].Body).To(ContainSubstring(part))
		}
	}
	g.Expect(g.instances()).To(ConsistOf(HaveField("State", aws.Running)))
}

func TestResetEndsALongPoll(t *testing.T) {
	g := newRig(t)
	_, polled := g.poll(20, 20)
	g.Consistently(polled, "1s").ShouldNot(Receive())
	g.Expect(g.control.Reset(g.ctx)).To(Succeed())
	g.Eventually(polled).Should(Receive(BeEmpty()))
	g.Expect(g.calls()).To(BeEmpty())
}
