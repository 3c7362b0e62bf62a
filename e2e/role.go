package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/stages"
)

// InstanceType is one of the cloud's, with its Name, CPUs and GPUs.
// Its method CPU gives a percentage of its CPUs as a quantity: a pod of CPU(60) fits on a node, and two do not.
type InstanceType = role.InstanceType

func (s *Scenario) roles(need Capability) role.Cloud {
	ginkgo.GinkgoHelper()
	s.require(need)
	return s.attempt.Config.Roles
}

// Small returns an instance type that has room for a few small pods.
func (s *Scenario) Small() InstanceType {
	ginkgo.GinkgoHelper()
	return s.roles(InstanceTypes).Small
}

// Large returns an instance type that has at least twice the CPUs of [Scenario.Small], and costs more.
func (s *Scenario) Large() InstanceType {
	ginkgo.GinkgoHelper()
	return s.roles(InstanceTypes).Large
}

// GPU returns an instance type whose nodes advertise nvidia.com/gpu, and that costs more than [Scenario.Small].
func (s *Scenario) GPU() InstanceType {
	ginkgo.GinkgoHelper()
	return s.roles(GPUs).GPU
}

// Zone returns zone 0, 1 or 2. Each offers the small and the large type, and the cloud may have further ones.
func (s *Scenario) Zone(index int) string {
	ginkgo.GinkgoHelper()
	if index < 0 || index >= role.Zones {
		s.must(mistake(fmt.Sprintf("it asks for zone %d; valid choices: 0 to %d", index, role.Zones-1)))
	}
	return s.roles(Zones).Zones[index]
}

// DriftClass edits the spec's NodeClass in a way that its provider takes for drift. It can do so once.
func (s *Scenario) DriftClass(ctx context.Context) history.Mark {
	ginkgo.GinkgoHelper()
	return s.patchClass(ctx, s.roles(ClassDrift).Drift)
}

// Reserve has the spec's NodeClass select a reservation that has room for a node of the large type, and returns its id.
func (s *Scenario) Reserve(ctx context.Context) string {
	ginkgo.GinkgoHelper()
	roles := s.roles(Reservation)
	if len(roles.Reservation.Select) == 0 {
		s.Steer(ctx, cloud.Reserve(cloud.Reservation{ID: roles.Reservation.ID, InstanceType: roles.Large.Name, Zone: roles.Zones[0], Count: 2}))
	} else {
		s.patchClass(ctx, roles.Reservation.Select)
		s.Await(ctx, s.attempt.NodeClass, reconcile.True("Ready"))
	}
	return roles.Reservation.ID
}

func (s *Scenario) patchClass(ctx context.Context, patch json.RawMessage) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	class, _ := s.attempt.NodeClass.DeepCopyObject().(client.Object)
	sent := s.Now()
	s.must(s.attempt.API.Patch(ctx, class, client.RawPatch(types.MergePatchType, patch), kube.Validation(class)))
	return written(class, sent, "the edit of")
}

// BreakNode gives a Node a condition for which the provider has it repaired, as a monitoring agent would. It also returns how long the provider tolerates that.
func (s *Scenario) BreakNode(ctx context.Context, node *corev1.Node) (history.Mark, time.Duration) {
	ginkgo.GinkgoHelper()
	fault := s.roles(NodeFault).Fault
	return s.forge(ctx, node, func(node *corev1.Node) {
		condition := corev1.NodeCondition{Type: fault.Type, Status: fault.Status, Reason: fault.Reason, LastTransitionTime: metav1.NewTime(s.Now())}
		if fault.Type == corev1.NodeReady {
			// The simulated kubelet would put it back.
			metav1.SetMetaDataAnnotation(&node.ObjectMeta, stages.ReadyAnnotation, "false")
		}
		node.Status.Conditions = append(slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == fault.Type }), condition)
	}), fault.After
}
