package selftest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/cli"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// TestWorld checks the simulated world that every spec relies on. With few workers, most of these run after a reset.
func TestWorld(t *testing.T) {
	needsCluster(t)
	cli.Test(t, "-p", "3")
}

func registerWorld() {
	for id, run := range map[string]func(context.Context, *e2e.Scenario){
		"world/true-capacity":           nodeHasItsTypesCapacity,
		"world/grace-period":            podUsesItsGracePeriod,
		"world/readiness":               readinessCanBeSet,
		"world/closed-until-registered": unregisteredNodeStaysClosed,
		"world/job-runs-until-told":     jobRunsUntilTold,
		"world/reservation-frees-up":    reservationFreesUp,
		"world/reservation-gate":        gateHidesReservations,
		"world/shortage":                shortageFailsOneLaunch,
		"world/image-drift":             newImageDrifts,
		"world/ledger-outlives":         instanceBootsAfterRestart,
		"world/no-boot-once-deleted":    terminatedInstanceNeverBoots,
	} {
		e2e.Register(e2e.Spec{ID: id, Title: id, AnyClock: true, Run: func(ctx context.Context, s *e2e.Scenario) {
			expectCleanCluster(ctx, s)
			run(ctx, s)
		}})
	}
}

func expectCleanCluster(ctx context.Context, s *e2e.Scenario) {
	Expect(s.Ever[*karpv1.NodePool](ctx)).To(BeEmpty())
	Expect(s.Ever[*karpv1.NodeClaim](ctx)).To(BeEmpty())
	Expect(s.Ever[*corev1.Node](ctx)).To(BeEmpty())
	Expect(s.Ever[*corev1.Pod](ctx)).To(BeEmpty())
	Expect(s.Ever[*v1alpha1.KWOKNodeClass](ctx, reconcile.HasAnnotation(cloud.ConfigAnnotation))).To(BeEmpty())
	Expect(s.Instances(ctx)).To(BeEmpty())
}

func nodeHasItsTypesCapacity(ctx context.Context, s *e2e.Scenario) {
	pool := fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith4CPUs))
	app := fixtures.Deployment("app")
	s.Create(ctx, pool, app)
	running := s.AwaitRunning(ctx, app)
	Expect(running.Node.Status.Capacity.Cpu().String()).To(Equal("4"))
	Expect(running.Node.Status.Allocatable.Cpu().String()).To(Equal("3900m"))
	Expect(running.Claim.Status.Capacity.Cpu().String()).To(Equal("4"))
	Expect(s.Instances(ctx)).To(ConsistOf(HaveField("ProviderID", running.Node.Spec.ProviderID)))
}

func podUsesItsGracePeriod(ctx context.Context, s *e2e.Scenario) {
	const grace = 4 * time.Second
	pod := fixtures.Pod("slow", fixtures.GracePeriod(grace))
	s.Create(ctx, fixtures.NodePool("pool"), pod)
	s.AwaitRunning(ctx, pod)
	deletion := s.Delete(ctx, pod)
	gone := s.Await(ctx, pod, reconcile.Deleted())
	Expect(gone.Time.Sub(deletion.Time)).To(BeNumerically(">=", grace))
}

func readinessCanBeSet(ctx context.Context, s *e2e.Scenario) {
	const delay = 3 * time.Second
	held, slow := fixtures.Pod("held", fixtures.StartUnready()), fixtures.Pod("slow", fixtures.ReadyAfter(delay))
	s.Create(ctx, fixtures.NodePool("pool", fixtures.InstanceTypes(fixtures.TypeWith2CPUs)), held)
	s.Await(ctx, held, reconcile.InPhase(corev1.PodRunning))
	created := s.Create(ctx, slow)
	ready := s.Await(ctx, slow, reconcile.True("Ready").After(created))
	Expect(ready.Time.Sub(created.Time)).To(BeNumerically(">=", delay))
	s.Never(ctx, held, reconcile.True("Ready"))

	By("turning the pod Ready and back")
	s.Await(ctx, held, reconcile.True("Ready").After(s.Update(ctx, held, fixtures.PodReady(true))))
	s.Await(ctx, held, reconcile.False("Ready").After(s.Update(ctx, held, fixtures.PodReady(false))))

	By("turning the Node unready and back")
	node := s.AwaitRunning(ctx, slow).Node
	Expect(s.Check(ctx, node, reconcile.True("Ready"))).To(MatchError(reconcile.ErrNoObservedGeneration))
	s.Await(ctx, node, reconcile.False("Ready").WithoutGeneration().After(s.Update(ctx, node, fixtures.NodeReady(false))))
	s.Await(ctx, node, reconcile.True("Ready").WithoutGeneration().After(s.Update(ctx, node, fixtures.NodeReady(true))))
}

func jobRunsUntilTold(ctx context.Context, s *e2e.Scenario) {
	s.Create(ctx, fixtures.NodePool("pool"))
	for code, outcome := range map[uint8]batchv1.JobConditionType{0: batchv1.JobComplete, 3: batchv1.JobFailed} {
		job := fixtures.Job(fmt.Sprintf("exits-%d", code))
		s.Create(ctx, job)
		pod := s.AwaitRunning(ctx, job).Pod
		told := s.Update(ctx, pod, fixtures.Exit(code))
		s.Await(ctx, job, reconcile.True(string(outcome)).WithoutGeneration().After(told))
	}
}

func reservedPool(ctx context.Context, s *e2e.Scenario) *karpv1.NodePool {
	s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: "one", InstanceType: fixtures.TypeWith2CPUs, Zone: fixtures.Zone, Count: 1}))
	return fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeReserved, karpv1.CapacityTypeOnDemand))
}

// launch runs a pod that needs a node of its own, and checks that node's capacity type.
func launch(ctx context.Context, s *e2e.Scenario, name, capacityType string) e2e.Placement {
	GinkgoHelper()
	pod := fixtures.Pod(name, fixtures.CPU("1500m"))
	s.Create(ctx, pod)
	running := s.AwaitRunning(ctx, pod)
	s.Expect(ctx, running.Node, reconcile.HasLabel(karpv1.CapacityTypeLabelKey, capacityType))
	return running
}

func reservationFreesUp(ctx context.Context, s *e2e.Scenario) {
	s.Create(ctx, reservedPool(ctx, s))
	first := launch(ctx, s, "first", karpv1.CapacityTypeReserved)

	By("seeing the count survive a restart")
	s.RestartKarpenter(ctx)
	Expect(launch(ctx, s, "second", karpv1.CapacityTypeOnDemand).Node.Labels).NotTo(HaveKey(cloud.ReservationLabel))

	By("terminating the reserved instance")
	s.Delete(ctx, first.Pod)
	s.Delete(ctx, first.Claim)
	s.Await(ctx, first.Claim, reconcile.Deleted())
	launch(ctx, s, "third", karpv1.CapacityTypeReserved)
}

func gateHidesReservations(ctx context.Context, s *e2e.Scenario) {
	s.RestartKarpenter(ctx, e2e.Setting{Name: "FEATURE_GATES", Value: "ReservedCapacity=false"})
	s.Create(ctx, reservedPool(ctx, s))
	launch(ctx, s, "gate-off", karpv1.CapacityTypeOnDemand)
	s.RestartKarpenter(ctx)
	launch(ctx, s, "gate-on", karpv1.CapacityTypeReserved)
}

func shortageFailsOneLaunch(ctx context.Context, s *e2e.Scenario) {
	s.Steer(ctx, cloud.RunOutOf(cloud.Shortage{CapacityType: karpv1.CapacityTypeSpot}))
	start := s.Create(ctx, fixtures.NodePool("pool", fixtures.CapacityTypes(karpv1.CapacityTypeSpot, karpv1.CapacityTypeOnDemand)))
	launch(ctx, s, "during", karpv1.CapacityTypeOnDemand)
	s.Await(ctx, s.AwaitNew[*karpv1.NodeClaim](ctx, start), reconcile.Event("InsufficientCapacityError", "no spot capacity"), reconcile.Deleted())
	Expect(s.Instances(ctx)).To(HaveLen(1))

	s.Steer(ctx, cloud.Restock())
	launch(ctx, s, "afterwards", karpv1.CapacityTypeSpot)
}

func newImageDrifts(ctx context.Context, s *e2e.Scenario) {
	s.Create(ctx, fixtures.NodePool("pool", fixtures.Budget("0")))
	old := launch(ctx, s, "old", karpv1.CapacityTypeOnDemand)
	release := s.Steer(ctx, cloud.ReleaseImage("v2"))
	s.Await(ctx, old.Claim, reconcile.True("Drifted").After(release), reconcile.Reason("Drifted", cloud.ImageDrifted))
	fresh := launch(ctx, s, "fresh", karpv1.CapacityTypeOnDemand)
	Expect(fresh.Claim.Status.ImageID).To(Equal("v2"))

	release = s.Steer(ctx, cloud.ReleaseImage("v3"))
	s.Await(ctx, fresh.Claim, reconcile.True("Drifted").After(release))
}

// launchSlowly returns a claim whose instance is running, and has some seconds to go until it creates its Node.
func launchSlowly(ctx context.Context, s *e2e.Scenario) *karpv1.NodeClaim {
	class := &v1alpha1.KWOKNodeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "slow"},
		Spec:       v1alpha1.KWOKNodeClassSpec{NodeRegistrationDelay: metav1.Duration{Duration: 15 * time.Second}},
	}
	start := s.Create(ctx, class, fixtures.NodePool("pool", fixtures.NodeClass(class.Name)), fixtures.Pod("waiting"))
	claim := s.AwaitNew[*karpv1.NodeClaim](ctx, start)
	s.Await(ctx, claim, reconcile.True("Launched"))
	Expect(s.Instances(ctx)).To(ConsistOf(HaveField("Booted", false)))
	return claim
}

func instanceBootsAfterRestart(ctx context.Context, s *e2e.Scenario) {
	claim := launchSlowly(ctx, s)
	restart := s.RestartKarpenter(ctx)
	s.Await(ctx, claim, reconcile.True("Ready").After(restart))
	Expect(s.Instances(ctx)).To(ConsistOf(HaveField("NodeClaim", claim.Name)))
}

func terminatedInstanceNeverBoots(ctx context.Context, s *e2e.Scenario) {
	claim := launchSlowly(ctx, s)
	deletion := s.Delete(ctx, claim)
	s.Await(ctx, claim, reconcile.Deleted())

	By("seeing the next instance, whose boot was due later, get the only Node")
	next := s.AwaitNew[*karpv1.NodeClaim](ctx, deletion)
	s.Await(ctx, next, reconcile.True("Ready"))
	Expect(s.Ever[*corev1.Node](ctx)).To(HaveLen(1))
	Expect(s.Instances(ctx)).To(ConsistOf(HaveField("NodeClaim", next.Name)))
}

func unregisteredNodeStaysClosed(ctx context.Context, s *e2e.Scenario) {
	unready := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "unregistered", Annotations: map[string]string{"kwok.x-k8s.io/node": "fake"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{karpv1.UnregisteredNoExecuteTaint}},
	}
	s.Create(ctx, node)
	s.Await(ctx, node, reconcile.InHistory("to be refused the end of its not-ready taint", func(h *history.History, subject history.Ref) error {
		if !slices.ContainsFunc(h.Requests(subject), func(r history.Record) bool { return strings.Contains(r.Request.Message, "keeps its not-ready taint") }) {
			return errors.New("nobody has asked")
		}
		return nil
	}))
	s.Never(ctx, node, reconcile.Untainted(unready))
	s.Await(ctx, node, reconcile.Untainted(unready).After(s.Update(ctx, node, fixtures.RemoveTaint(karpv1.UnregisteredNoExecuteTaint))))
}
