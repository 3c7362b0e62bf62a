package attempt

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/realnode"
)

// dead is a cluster that has lost a component, and whose API server refuses all.
type dead struct {
	cluster.Cluster
	host  string
	cause error
}

func (c dead) Alive() context.Context                            { return cluster.Dead(c.cause) }
func (dead) Clock() *clock.Clock                                 { return nil }
func (dead) HealthChecks() []health.Check                        { return nil }
func (dead) Cloud() provider.Cloud                               { return providers.Default().Cloud(nil, "") }
func (dead) Isolation([]capability.Capability) cluster.Isolation { return cluster.Dedicated{} }
func (c dead) KubernetesRestConfig() *rest.Config                { return &rest.Config{Host: c.host} }

func TestAFailedSetUpIsBlamedOnTheComponentThatDied(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	for name, cause := range map[string]error{"Karpenter": &health.CrashError{Status: 2}, "etcd": errors.New("etcd ended")} {
		t.Run(name, func(t *testing.T) {
			_, err := Begin(t.Context(), dead{host: server.URL, cause: cause}, Config{})
			NewWithT(t).Expect(err).To(BeIdenticalTo(cause))
		})
	}
}

func TestTheFirstCauseEndsTheSpec(t *testing.T) {
	a, first := &Attempt{}, errors.New("first")
	a.EndWith(first)
	a.EndWith(errors.New("its echo"))
	NewWithT(t).Expect(a.cause).To(BeIdenticalTo(first))
}

func TestOnlyTheSpecsOwnFinalizersAreRemembered(t *testing.T) {
	a := &Attempt{}
	a.NoteFinalizers(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{"theirs", karpv1.TerminationFinalizer, "ours"}}}, []string{"theirs"})
	NewWithT(t).Expect(lo.Map(a.finalizers, func(f specFinalizer, _ int) string { return f.name })).To(ConsistOf("ours"))
}

func TestNodePoolsAreRemovedLastAndNodeClassesStay(t *testing.T) {
	pool, pod, pdb := &karpv1.NodePool{}, &corev1.Pod{}, &policyv1.PodDisruptionBudget{}
	a := &Attempt{created: []client.Object{&v1alpha1.KWOKNodeClass{}, pod, pdb, pool}}
	NewWithT(t).Expect(a.inOrderOfRemoval()).To(Equal([]client.Object{pdb, pod, pool}))
}

func TestWhatCountsAsAMachine(t *testing.T) {
	labelled := func(key string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "a", Labels: map[string]string{key: "true"}}
	}
	for name, test := range map[string]struct {
		object  client.Object
		machine bool
	}{
		"a NodeClaim":       {&karpv1.NodeClaim{ObjectMeta: labelled("any")}, true},
		"a Node":            {&corev1.Node{ObjectMeta: labelled("any")}, true},
		"an instance":       {&corev1.ConfigMap{ObjectMeta: labelled(cloud.InstanceLabel)}, true},
		"another ConfigMap": {&corev1.ConfigMap{ObjectMeta: labelled("any")}, false},
		"kind's own Node":   {&corev1.Node{ObjectMeta: labelled(realnode.Label)}, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, b := NewWithT(t), historytest.New()
			before := b.Put(test.object)
			g.Expect(noMachinesSince(b.History, nil)).To(Equal(!test.machine))
			b.Remove(test.object)
			g.Expect(noMachinesSince(b.History, nil)).To(BeTrue())
			g.Expect(noMachinesSince(b.History, &before)).To(Equal(!test.machine), "it went only after the mark")
		})
	}
}
