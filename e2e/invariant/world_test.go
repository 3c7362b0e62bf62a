package invariant_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	opstatus "github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/e2e/invariant"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const (
	// long is enough for Karpenter to know of a change, and brief is not.
	long  = 11 * time.Second
	brief = 9 * time.Second

	karpenter = history.KarpenterUser
	user      = "admin"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

// testCase is a small history, and what it must be found to have broken. A valid one has no want.
type testCase struct {
	build func(w *world)
	want  string
}

// judge wants of each case no violation, or a single one of this invariant, whose sentence has the wanted words.
func judge(t *testing.T, name string, cases map[string]testCase) {
	t.Helper()
	for title, s := range cases {
		t.Run(title, func(t *testing.T) {
			g, w := NewWithT(t), newWorld()
			s.build(w)
			found := sentences(invariant.Check(w.History))
			if s.want == "" {
				g.Expect(found).To(BeEmpty())
			} else {
				g.Expect(found).To(ConsistOf(And(HavePrefix(name+": "), ContainSubstring("%s", s.want))))
			}
		})
	}
}

func sentences(violations []invariant.Violation) (all []string) {
	for _, v := range violations {
		all = append(all, fmt.Sprintf("%s: expected %s, but %s", v.Invariant, v.Expected, v.Observed))
	}
	return all
}

// world writes the records that Karpenter, Kubernetes and the cloud leave, whether or not they should.
type world struct {
	*historytest.Builder
	class *v1alpha1.KWOKNodeClass
	pool  *karpv1.NodePool
	named int
}

type machine struct {
	claim *karpv1.NodeClaim
	node  *corev1.Node
	entry *corev1.ConfigMap
}

func newWorld() *world {
	w := &world{Builder: historytest.New(), class: &v1alpha1.KWOKNodeClass{ObjectMeta: historytest.Meta("class")}}
	w.Step, w.History.Release = time.Millisecond, "v1.15.2"
	w.Put(w.class)
	w.newPool("pool")
	return w
}

func (w *world) meta(prefix string) metav1.ObjectMeta {
	w.named++
	meta := historytest.Meta(fmt.Sprintf("%s-%d", prefix, w.named))
	meta.CreationTimestamp = *w.stamp(0)
	return meta
}

func (w *world) stamp(ahead time.Duration) *metav1.Time {
	return new(metav1.NewTime(w.Now().Add(ahead).Truncate(time.Second)))
}

func (w *world) clock() clock.Clock { return clocktesting.NewFakeClock(w.Now()) }

// status sets conditions with the library that Karpenter uses.
func (w *world) status(object opstatus.Object) opstatus.ConditionSet {
	return object.StatusConditions(opstatus.WithClock(w.clock()))
}

func (w *world) newPool(name string) {
	w.pool = &karpv1.NodePool{ObjectMeta: historytest.Meta(name)}
	w.pool.CreationTimestamp = *w.stamp(0)
	w.pool.Spec.Template.Spec.NodeClassRef = &karpv1.NodeClassReference{Kind: "KWOKNodeClass", Name: w.class.Name}
	w.Put(w.pool)
}

func budget(nodes string, reasons ...karpv1.DisruptionReason) karpv1.Budget {
	return karpv1.Budget{Nodes: nodes, Reasons: reasons}
}

func (w *world) budgets(budgets ...karpv1.Budget) {
	w.pool.Spec.Disruption.Budgets = budgets
	w.pool.Generation++
	w.Put(w.pool)
}

func (w *world) replicas(n int64) {
	w.pool.Spec.Replicas = &n
	w.budgets(w.pool.Spec.Disruption.Budgets...)
}

func (w *world) reserve(id string, count int) {
	config := cloud.Config{Reservations: []cloud.Reservation{{ID: id, InstanceType: "type", Zone: "zone", Count: count}}}
	if err := config.Annotate(w.class); err != nil {
		panic(err)
	}
	w.Put(w.class)
}

func (w *world) restart(gates string) {
	w.Add(history.Record{Controller: &history.Controller{}})
	w.Add(history.Record{Controller: &history.Controller{Running: true, Settings: map[string]string{"FEATURE_GATES": gates}}})
}

// launch makes a claim and its instance, in a reservation if one is named.
func (w *world) launch(reservation string) *machine {
	m := &machine{claim: &karpv1.NodeClaim{ObjectMeta: w.meta("claim")}}
	m.claim.Labels, m.claim.Finalizers = map[string]string{karpv1.NodePoolLabelKey: w.pool.Name}, []string{karpv1.TerminationFinalizer}
	m.claim.Spec.NodeClassRef = w.pool.Spec.Template.Spec.NodeClassRef
	m.claim.Spec.ExpireAfter, m.claim.Spec.TerminationGracePeriod = w.pool.Spec.Template.Spec.ExpireAfter, w.pool.Spec.Template.Spec.TerminationGracePeriod
	w.Put(m.claim)
	m.entry = &corev1.ConfigMap{ObjectMeta: historytest.Meta(string(m.claim.UID))}
	m.entry.Namespace, m.entry.Labels = cloud.LedgerNamespace, map[string]string{cloud.InstanceLabel: "digest"}
	if reservation != "" {
		m.entry.Labels[cloud.ReservationLabel] = reservation
	}
	if err := (cloud.Instance{ProviderID: m.providerID()}).StoreIn(m.entry); err != nil {
		panic(err)
	}
	w.Put(m.entry)
	return m
}

func (m *machine) providerID() string { return "kwok://" + m.claim.Name }

func (w *world) boot(m *machine) {
	m.node = &corev1.Node{ObjectMeta: historytest.Meta("node-of-" + m.claim.Name), Spec: corev1.NodeSpec{ProviderID: m.providerID()}}
	m.node.Labels = map[string]string{karpv1.NodePoolLabelKey: w.pool.Name}
	w.ready(m, true)
}

func (w *world) register(m *machine) *machine {
	w.boot(m)
	m.claim.Status.ProviderID, m.node.Finalizers = m.providerID(), []string{karpv1.TerminationFinalizer}
	w.status(m.claim).SetTrue("Launched")
	w.status(m.claim).SetTrue("Registered")
	w.Put(m.claim)
	return m
}

func (w *world) initialize(m *machine) *machine {
	if m.node == nil {
		w.register(m)
	}
	m.node.Labels[karpv1.NodeInitializedLabelKey] = "true"
	w.Put(m.node)
	w.status(m.claim).SetTrue("Initialized")
	w.Put(m.claim)
	return m
}

// fleet makes nodes under these budgets, and waits until all that is old news.
func (w *world) fleet(size int, budgets ...karpv1.Budget) (all []*machine) {
	w.budgets(budgets...)
	for range size {
		all = append(all, w.initialize(w.launch("")))
	}
	w.Wait(long)
	return all
}

func (w *world) ready(m *machine, ready bool) {
	m.node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	if ready {
		m.node.Status.Conditions[0].Status = corev1.ConditionTrue
	}
	w.Put(m.node)
}

func (w *world) taint(m *machine, by string) {
	m.node.Spec.Taints = []corev1.Taint{karpv1.DisruptedNoScheduleTaint}
	w.Put(m.node)
	w.wrote(by, "patch", m.node)
}

func (w *world) disrupt(m *machine, reason karpv1.DisruptionReason) {
	w.taint(m, karpenter)
	w.status(m.claim).SetTrueWithReason("DisruptionReason", string(reason), string(reason))
	w.Put(m.claim)
}

func (w *world) cancel(m *machine) {
	m.node.Spec.Taints = nil
	w.Put(m.node)
	_ = w.status(m.claim).Clear("DisruptionReason")
	w.Put(m.claim)
}

func (w *world) reboot(m *machine) {
	w.status(m.claim).SetTrueWithReason("DisruptionReason", "Unhealthy", "Unhealthy")
	w.status(m.claim).SetTrueWithReason("Rebooting", "RebootRequested", "rebooting")
	w.Put(m.claim)
}

func (w *world) replacement() *machine {
	m := w.launch("")
	w.Event(m.claim, karpenter, "DisruptionLaunching", "Launching NodeClaim")
	return m
}

func (w *world) deleteClaim(m *machine, by string) {
	m.claim.DeletionTimestamp = w.stamp(0)
	m.claim.Generation++
	w.Put(m.claim)
	w.wrote(by, "delete", m.claim)
}

func (w *world) setDeadline(m *machine, ahead time.Duration, by string) {
	m.claim.Annotations = map[string]string{karpv1.NodeClaimTerminationTimestampAnnotationKey: w.stamp(ahead).Format(time.RFC3339)}
	w.Put(m.claim)
	w.wrote(by, "patch", m.claim)
}

func (w *world) terminate(m *machine) {
	w.Remove(m.entry)
	w.status(m.claim).SetTrue("InstanceTerminating")
	w.Put(m.claim)
}

func (w *world) finish(m *machine) {
	w.terminate(m)
	if m.node != nil {
		w.Remove(m.node)
	}
	w.Remove(m.claim)
}
