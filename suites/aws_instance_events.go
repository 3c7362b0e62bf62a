package suites

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/aws"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/instance-state-change",
	Title:    "A notice that an instance is stopping, stopped, shutting down or terminated removes its node whatever the budget, and one that it is running does not",
	Takes:    25 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.Metrics},
	Caveat:   noticeCaveat,
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		changes := []struct {
			state aws.NoticeKind
			event string
		}{
			{aws.Stopping, "InstanceStopping"}, {aws.Stopped, "InstanceStopping"},
			{aws.ShuttingDown, "InstanceTerminating"}, {aws.Terminated, "InstanceTerminating"},
		}
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		_, nodes := runAppOnNodes(ctx, s, pool, int32(len(changes)))
		forbidLaunches(ctx, s, pool)

		By("telling that an instance is running")
		instance := s.AWS().InstanceOf(ctx, nodes[0].Claim)
		// Karpenter deletes a message only when it has done all that it will about it.
		awaitCallAbout(ctx, s, "DeleteMessage", instance, s.AWS().Notify(ctx, aws.Notice{Kind: aws.Running, Instance: instance.ID}))

		for i, change := range changes {
			By("telling that an instance is " + string(change.state))
			s.ExpectUntouched(ctx, nodes[i:]...)
			notice := s.AWS().Notify(ctx, aws.Notice{Kind: change.state, Instance: s.AWS().InstanceOf(ctx, nodes[i].Claim).ID})
			s.Await(ctx, nodes[i].Claim, reconcile.Deleting().After(notice))
			s.Await(ctx, nodes[i].Claim, reconcile.Warning(change.event), reconcile.Warning("TerminatingOnInterruption"))
		}
		s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("instance_stopped").Of(pool), 2)
		s.AwaitMetric(ctx, e2e.NodeClaimsDisrupted("instance_terminated").Of(pool), 2)
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:          "aws/instance-status",
	Title:       "A node whose instance has failed a status check for 2 minutes is removed past its PDB, and one with a scheduled event is drained at once but within its PDB",
	Takes:       200 * time.Second,
	Releases:    ">=1.12",
	Needs:       []e2e.Capability{e2e.SimulatedAWS, e2e.AuditLog},
	Differences: []e2e.Difference{{Releases: "1.12", Behaviour: "The PDB holds the drain after a failed status check too"}},
	Caveat:      "Only EC2's answer changes. The Nodes stay Ready, which those of such instances seldom do.",
	AnyClock:    true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		const tolerated = 2 * time.Minute
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		app, nodes := runAppOnNodes(ctx, s, pool, 3)
		pdb := fixtures.PDB(app, fixtures.MaxUnavailable("0"))
		s.Create(ctx, pdb)
		s.Await(ctx, pdb, reconcile.DisruptionsAllowed(0))
		forbidLaunches(ctx, s, pool)
		failing, retiring := nodes[:2], nodes[2]

		By("failing one instance's own check and another's system check, and scheduling a third's retirement")
		since := s.Now().Truncate(time.Second)
		var impairments []aws.Impairment
		for i, kind := range []aws.ImpairmentKind{aws.InstanceCheckFailed, aws.SystemCheckFailed, aws.RetirementScheduled} {
			impairments = append(impairments, aws.Impairment{Instance: s.AWS().InstanceOf(ctx, nodes[i].Claim).ID, Kind: kind, Since: since})
		}
		s.AWS().Steer(ctx, aws.Impair(impairments...))

		By("seeing Karpenter's next look take only the retiring node")
		awaitDeletionDue(ctx, s, retiring.Claim, since, awsPoll+awsSlack)
		s.Await(ctx, retiring.Pod, reconcile.EvictionRefused())
		s.RequireSetUpBy(since.Add(tolerated))
		s.ExpectUntouched(ctx, failing...)

		By("seeing it take the others once their checks have failed for 2 minutes")
		for _, node := range failing {
			awaitDeletionDue(ctx, s, node.Claim, since.Add(tolerated), awsPoll+awsSlack)
		}
		for _, node := range nodes {
			s.Await(ctx, node.Claim, reconcile.Warning("InstanceUnhealthy"), reconcile.Warning("TerminatingOnInterruption"))
		}
		held := nodes
		if s.On(">=1.13") {
			held = []e2e.Placement{retiring}
			for _, node := range failing {
				s.Await(ctx, node.Pod, reconcile.DeleteRequested())
				s.Await(ctx, node.Claim, reconcile.Deleted())
			}
		}
		for _, node := range held {
			s.Await(ctx, node.Pod, reconcile.EvictionRefused())
			s.Never(ctx, node.Pod, reconcile.Deleting())
			Expect(s.AWS().InstanceOf(ctx, node.Claim).State).To(Equal(aws.Running), "the state of the held node's instance")
		}

		By("deleting the PDB")
		release := s.Delete(ctx, pdb)
		for _, node := range held {
			s.Await(ctx, node.Pod, reconcile.Evicted())
			s.Await(ctx, node.Claim, reconcile.Deleted().After(release))
		}
	},
})
