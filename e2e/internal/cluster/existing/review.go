package existing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
)

// Review looks for what the user's cluster, rather than its Karpenter, has done to the attempt.
func (s *shared) Review(h *history.History) cluster.Review {
	return cluster.Review{InfraError: cmp.Or(checkAudited(h), s.checkDescribed(h)), Obstacle: s.obstacle(h)}
}

// checkAudited refuses an audit log that leaves Karpenter out, as one of several API servers' may. Its silence would prove a negative.
func checkAudited(h *history.History) error {
	launched := slices.ContainsFunc(h.Objects(nodeClaimKind.Kind), func(claim history.Ref) bool {
		return meta.IsStatusConditionTrue(h.Latest(claim).Common().Status.Conditions, "Launched")
	})
	byKarpenter := func(record history.Record) bool {
		return record.Request != nil && record.Request.User == history.KarpenterUser
	}
	if launched && !h.Unaudited && !slices.ContainsFunc(h.Records(), byKarpenter) {
		return errors.New("a node was launched, and --audit-log shows no request by Karpenter; it must log every write to every API server")
	}
	return nil
}

// checkDescribed refuses a --cloud whose instance types are not as it says, since specs size their pods by it.
func (s *shared) checkDescribed(h *history.History) error {
	roles := s.plan.Described.Roles
	for _, ref := range h.Objects(nodeKind.Kind) {
		node, err := history.As[*corev1.Node](h.Latest(ref))
		if err != nil {
			return err
		}
		for _, described := range []role.InstanceType{roles.Small, roles.Large, roles.GPU} {
			// Upstream's kwok provider reports less capacity than allocatable, which is for the specs to judge.
			cpus := max(node.Status.Capacity.Cpu().Value(), node.Status.Allocatable.Cpu().Value())
			if described.Name != "" && node.Labels[corev1.LabelInstanceTypeStable] == described.Name && cpus != 0 && cpus != described.CPUs {
				return fmt.Errorf("--cloud says that %s has %d CPUs, and its Node has %d", described.Name, described.CPUs, cpus)
			}
		}
	}
	return nil
}

func (s *shared) obstacle(h *history.History) error {
	for _, class := range h.Objects(s.plan.NodeClass.GetKind()) {
		if ready := meta.FindStatusCondition(h.Latest(class).Common().Status.Conditions, "Ready"); ready != nil && ready.Status != "True" {
			return fmt.Errorf("the copy of --node-class is not Ready: %s", ready.Message)
		}
	}
	for _, ref := range h.Objects("Event") {
		event, err := history.As[*corev1.Event](h.Latest(ref))
		if err != nil {
			return err
		}
		if obstacle := s.obstacleIn(event); obstacle != "" && !createdSince(h, event, h.Latest(ref)) {
			return fmt.Errorf("%s: %s", obstacle, event.Message)
		}
	}
	return nil
}

// createdSince reports whether a controller whose pod was refused has made one since, so that the refusal blocked nothing permanently.
func createdSince(h *history.History, refusal *corev1.Event, refused *history.Change) bool {
	return refusal.Reason == "FailedCreate" && slices.ContainsFunc(h.Objects("Event"), func(ref history.Ref) bool {
		latest := h.Latest(ref)
		event, err := history.As[*corev1.Event](latest)
		return err == nil && event.Reason == "SuccessfulCreate" && latest.About == refused.About && latest.Version > refused.Version
	})
}

func (s *shared) obstacleIn(event *corev1.Event) string {
	switch {
	case event.Reason == "FailedScheduling" && strings.Contains(event.Message, "limits") && !s.testsLimits.Load():
		return fmt.Sprintf("--max-nodes %d, or the limits in --node-pool, kept the spec from a node", s.plan.MaxNodes)
	case event.Reason == "FailedScheduling" && strings.Contains(event.Message, "filtered out all") && s.plan.CloudFile != "":
		return "the provider does not offer an instance type or zone that --cloud names, or --node-pool rules it out"
	case event.Reason == "Failed" && strings.Contains(event.Message, "pull image"):
		return "a node could not pull --pod-image"
	case event.Reason == "FailedCreate":
		return "the cluster refused the spec's pods"
	case event.Reason == "InsufficientCapacityError" && !s.plan.Lacks.Supports(capability.SimulatedWorld):
		return "the cloud had no capacity"
	}
	return ""
}
