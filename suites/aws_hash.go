package suites

import (
	"context"
	"encoding/base64"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/ca-bundle-drift",
	Title:    "Restarting Karpenter with another CA bundle replaces every node, though no EC2NodeClass has changed",
	Takes:    30 * time.Second,
	Releases: ">=1.12",
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   "The new bundle is no real certificate, and a simulated node joins whichever it has.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		rotated := base64.StdEncoding.EncodeToString([]byte("rotated CA"))
		pool := fixtures.NodePool("pool")
		_, old := runApp(ctx, s, pool)

		By("restarting with the same bundle, which drifts nothing")
		s.RestartKarpenter(ctx)
		awaitDriftCheck(ctx, s, pool, old.Claim)
		s.Never(ctx, old.Claim, reconcile.True("Drifted"))

		By("restarting with another")
		stop := s.StopKarpenter(ctx)
		s.StartKarpenter(ctx, e2e.Setting{Name: "CLUSTER_CA_BUNDLE", Value: rotated})
		replacement := awaitReplacedFor(ctx, s, "NodeClassDrift", old, stop)
		Expect(s.AWS().InstanceOf(ctx, replacement).Template.UserData).To(ContainSubstring(rotated), "the replacement's user data")
	},
})

var _ = e2e.Register(e2e.Spec{
	ID:       "aws/new-hash-version",
	Title:    "A release that hashes EC2NodeClasses in a new way drifts no node by that, but a NodeClaim that had drifted stays so for good",
	Takes:    30 * time.Second,
	Needs:    []e2e.Capability{e2e.SimulatedAWS, e2e.KarpenterControl},
	Caveat:   "No older release runs. While Karpenter is stopped, the spec gives the EC2NodeClass and the NodeClaims hashes of an older version.",
	AnyClock: true,
	Run: func(ctx context.Context, s *e2e.Scenario) {
		hash, version := awsv1.AnnotationEC2NodeClassHash, awsv1.AnnotationEC2NodeClassHashVersion
		pool := fixtures.NodePool("pool", fixtures.Budget("0"))
		_, nodes := runAppOnNodes(ctx, s, pool, 2)
		sound, drifted := nodes[0].Claim, nodes[1].Claim
		current := s.Latest(ctx, sound).Annotations
		awaitDriftedFor(ctx, s, "NodeClassDrift", drifted, s.Update(ctx, drifted, fixtures.Annotate[*karpv1.NodeClaim](hash, "2")))

		By("leaving the hashes as an older release would")
		stop := s.StopKarpenter(ctx)
		s.Update(ctx, s.AWS().NodeClass(), fixtures.Annotate[*awsv1.EC2NodeClass](version, "v0"), fixtures.Annotate[*awsv1.EC2NodeClass](hash, "1"))
		s.Update(ctx, sound, fixtures.Annotate[*karpv1.NodeClaim](version, "v0"), fixtures.Annotate[*karpv1.NodeClaim](hash, "1"))
		edit := s.Update(ctx, drifted, fixtures.Annotate[*karpv1.NodeClaim](version, "v0"))
		s.StartKarpenter(ctx)

		By("seeing only the NodeClaim that had not drifted take the new hash")
		s.Await(ctx, sound, reconcile.Annotated(hash, current[hash]).After(edit))
		s.Await(ctx, drifted, reconcile.Annotated(version, current[version]).After(edit))
		s.Await(ctx, s.AWS().NodeClass(), reconcile.Annotated(version, current[version]).After(edit))
		awaitDriftCheck(ctx, s, pool, sound, drifted)
		s.Never(ctx, sound, reconcile.True("Drifted"))
		s.Never(ctx, drifted, reconcile.Annotated(hash, current[hash]).After(stop))
		s.Expect(ctx, drifted, reconcile.True("Drifted"))

		By("giving the first a wrong hash of the present version")
		awaitDriftedFor(ctx, s, "NodeClassDrift", sound, s.Update(ctx, sound, fixtures.Annotate[*karpv1.NodeClaim](hash, "1")))
	},
})
