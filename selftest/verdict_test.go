package selftest

import (
	"context"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/fixtures"
)

// registerDeclarations adds specs whose verdicts come from what they declare, or from the invariants.
func registerDeclarations() {
	keepsItsPool := func(ctx context.Context, s *e2e.Scenario) {
		pool := fixtures.NodePool("pool")
		s.Create(ctx, pool)
		s.Expect(ctx, pool, reconcile.Deleted())
	}
	bug := func(releases e2e.Releases, symptom string) []e2e.KnownIssue {
		return []e2e.KnownIssue{{Number: 1, Summary: "pools stay", Releases: releases, Symptom: symptom}}
	}
	for id, spec := range map[string]e2e.Spec{
		"bug-as-predicted": {KnownIssues: bug(">=1.15", "nothing has deleted it"), Run: keepsItsPool},
		"bug-is-gone":      {KnownIssues: bug(">=1.15", "nothing has deleted it"), Run: passes},
		"for-the-past":     {Releases: "<=1.14", Run: keepsItsPool},
		"lingers": {Run: func(ctx context.Context, s *e2e.Scenario) {
			pod := fixtures.Pod("pod")
			s.Create(ctx, fixtures.NodePool("pool"), pod)
			s.AwaitRunning(ctx, pod)
		}},
		"holds-on":      {Run: holdsOn},
		"other-symptom": {KnownIssues: bug(">=1.15", "held by a finalizer"), Run: keepsItsPool},
		"other-release": {KnownIssues: bug("1.14", "nothing has deleted it"), Run: keepsItsPool},
		"leaks": {Run: func(ctx context.Context, s *e2e.Scenario) {
			s.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "held", Finalizers: []string{karpv1.TerminationFinalizer}}})
		}},
	} {
		spec.ID, spec.Title = "specimen/declared-"+id, id
		e2e.Register(spec)
	}
}

// holdsOn leaves all that could keep a teardown from settling.
func holdsOn(ctx context.Context, s *e2e.Scenario) {
	app := fixtures.Deployment("app", fixtures.DoNotDisrupt(), fixtures.GracePeriod(time.Hour))
	s.Create(ctx, fixtures.PDB(app, fixtures.MaxUnavailable("0")), app, fixtures.NodePool("pool"))
	s.Update(ctx, s.AwaitRunning(ctx, app).Node, func(node *corev1.Node) { node.Finalizers = append(node.Finalizers, "plumbline.test/hold") })
	s.StopKarpenter(ctx)
}

func TestKnownIssuesAndReleasesDoNotFailARun(t *testing.T) {
	m := newMachine(t)
	stdout, _ := m.run(0, "run", "-p", "1", "--focus", "declared-(bug|for-the-past|holds-on)")
	m.Expect(m.results()).To(ConsistOf(
		ended("declared-bug-as-predicted", "known-issue", `^#1, pools stay: expected NodePool pool to be gone`),
		ended("declared-bug-is-gone", "passed", `^known issue #1 did not show`),
		ended("declared-for-the-past", "skipped", `^is for Karpenter up to 1.14, and this is v1.15.2$`),
		ended("declared-holds-on", "passed", `^$`)))
	m.Expect(stdout).To(ContainSubstring("\n2 passed, 0 failed, 0 errored, 1 skipped, 1 known issues in "))

	recorded, err := history.Read(strings.NewReader(m.read("specimen/declared-holds-on/history.jsonl")))
	m.Expect(err).NotTo(HaveOccurred())
	m.Expect(recorded.Release).To(Equal("v1.15.2"))
	m.Expect(recorded.Records()).To(ContainElement(HaveField("Teardown", And(Not(BeNil()), HaveField("Settled", true)))))
	m.Expect(recorded.Latest(recorded.Objects("Node")[0]).Gone()).To(BeTrue(), "the teardown has removed the Node")
}

func TestUnpredictedFailuresAndBrokenInvariantsFailARun(t *testing.T) {
	m := newMachine(t)
	m.run(1, "run", "-p", "1", "--focus", "declared-(other|leaks)")
	m.Expect(m.results()).To(ConsistOf(
		ended("declared-other-symptom", "failed", `^expected NodePool pool to be gone`),
		ended("declared-other-release", "failed", `^expected NodePool pool to be gone`),
		ended("declared-leaks", "failed", `^expected ConfigMap held .*\(invariant leak\)`)))
	m.Expect(m.read("results.json")).To(ContainSubstring(`"invariant": "leak"`))
}

func TestInterruptedTeardownIsNoPassAndKeepsItsEvidence(t *testing.T) {
	m := newMachine(t)
	session := m.start("run", "--focus", "declared-lingers")
	// The node's drain takes 5 s.
	m.Eventually(session.Err).Should(gbytes.Say("tearing down"))
	m.finish(session.Signal(syscall.SIGTERM), 3)
	m.Expect(m.results()).To(ConsistOf(ended("declared-lingers", "errored", "^interrupted$")))
	m.Expect(history.Read(strings.NewReader(m.read("specimen/declared-lingers/history.jsonl")))).Error().NotTo(HaveOccurred())
	m.Expect(m.clusters()).To(BeEmpty())
}
