package selftest

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// registerFailingGuests adds specs that fail on someone else's cluster, in ways that it may or may not excuse.
func registerFailingGuests() {
	refused := func(ctx context.Context, s *e2e.Scenario) *appsv1.Deployment {
		app := fixtures.Deployment("app")
		app.Spec.Template.Spec.ServiceAccountName = "missing"
		s.Create(ctx, app)
		s.Await(ctx, app, reconcile.InHistory("to have its pods refused", func(h *history.History, _ history.Ref) error {
			for _, ref := range h.Objects("Event") {
				if event, err := history.As[*corev1.Event](h.Latest(ref)); err == nil && event.Reason == "FailedCreate" {
					return nil
				}
			}
			return errors.New("none is")
		}))
		return app
	}
	for id, run := range map[string]func(context.Context, *e2e.Scenario){
		"obstacle/times-out": func(ctx context.Context, s *e2e.Scenario) {
			s.AwaitRunning(reconcile.WithDefaultTimeout(ctx, time.Second), refused(ctx, s))
		},
		"obstacle/asserts": func(ctx context.Context, s *e2e.Scenario) { s.Expect(ctx, refused(ctx, s), reconcile.Deleted()) },
		"neighbour/reads-a-metric": func(ctx context.Context, s *e2e.Scenario) {
			pool, app := fixtures.NodePool("pool"), fixtures.Deployment("app")
			s.Create(ctx, pool, app)
			s.AwaitRunning(ctx, app)
			s.AwaitMetricAtLeast(ctx, e2e.Metric{Name: "karpenter_pods_state"}.Of(pool), 2)
			s.AwaitMetric(reconcile.WithDefaultTimeout(ctx, time.Second), e2e.Metric{Name: "missing"}, 1)
		},
		"neighbour/fits-no-pool": func(ctx context.Context, s *e2e.Scenario) {
			pod := fixtures.Pod("pod", fixtures.CPU("9000"))
			s.Create(ctx, fixtures.NodePool("pool"), pod)
			s.Await(ctx, pod, reconcile.Event("FailedScheduling", "secret-taint"))
			s.Expect(ctx, pod, reconcile.Event("FailedScheduling", "other words"))
		},
	} {
		e2e.Register(e2e.Spec{ID: id, Title: id, Run: run})
	}
}

func verdict(id, status, reason string) OmegaMatcher {
	return And(HaveField("ID", id), HaveField("Status", status), HaveField("Reason", MatchRegexp(reason)))
}

func TestGuestsRefusedPodsExcuseOnlyATimeout(t *testing.T) {
	h := newHost(t)
	h.run(1, h.runArgs("--focus", "^obstacle/")...)
	h.Expect(h.results()).To(ConsistOf(
		verdict("obstacle/times-out", "errored", "^the cluster refused the spec's pods"), verdict("obstacle/asserts", "failed", "^expected Deployment app to be gone")))
}

func TestGuestPublishesNothingOfItsNeighbours(t *testing.T) {
	h := newHost(t)
	h.kubectl(`apply -f "$TESTDATA/neighbours.yaml"`)
	h.kubectl("wait nodepool/secret-pool --for=condition=Ready")
	stdout, stderr := h.run(1, h.runArgs("--focus", "^neighbour/")...)
	h.Expect(h.results()).To(ConsistOf(
		verdict("neighbour/reads-a-metric", "failed", `^expected missing\{\} to be 1, but after 1s,`),
		verdict("neighbour/fits-no-pool", "failed", `"other words".*Failed to schedule pod \(withheld`)))
	h.Expect(h.read("neighbour/reads-a-metric/history.jsonl")).To(MatchRegexp(`karpenter_pods_state\{[^}]*name=\\"app-`))
	h.Expect(stdout + stderr).NotTo(ContainSubstring("secret-"))
	h.Expect(fs.WalkDir(os.DirFS(filepath.Join(h.dir, "artifacts")), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			h.Expect(h.read(name)).NotTo(ContainSubstring("secret-"), name)
		}
		return err
	})).To(Succeed())
}

func TestGuestErrorsIfKarpenterIsDownFromTheStart(t *testing.T) {
	h := newHost(t)
	h.Expect(h.find(workingIn(t, filepath.Dir(h.kubeconfig)), "karpenter").Kill()).To(Succeed())
	h.run(3, h.runArgs("--focus", "guest/drains")...)
	h.Expect(h.results()).To(ConsistOf(guest("drains", "errored", "--metrics-url does not answer")))

	h.run(3, "run", "--cluster", "existing", "--kubeconfig", h.kubeconfig, "--allow-other-nodepools", "--focus", "guest/(drains|lingers)")
	h.Expect(h.results()).To(ConsistOf(guest("drains", "errored", "Karpenter is down"), guest("lingers", "errored", "^not run: .*Karpenter is down")))
	h.expectAsBefore()
}
