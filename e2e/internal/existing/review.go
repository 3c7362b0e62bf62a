package existing

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/capability"
)

// Review looks for what the user's cluster, rather than its Karpenter, has done to the attempt.
func (g *guest) Review(h *history.History) (unsound, excuse error) {
	return checkAudited(h), g.excuse(h)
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

func (g *guest) excuse(h *history.History) error {
	for _, class := range h.Objects(g.plan.NodeClass.GetKind()) {
		if ready := meta.FindStatusCondition(h.Latest(class).Common().Status.Conditions, "Ready"); ready != nil && ready.Status != "True" {
			return fmt.Errorf("the copy of --node-class is not Ready: %s", ready.Message)
		}
	}
	for _, ref := range h.Objects("Event") {
		event, err := history.As[*corev1.Event](h.Latest(ref))
		if err != nil {
			return err
		}
		if obstacle := g.obstacleIn(event); obstacle != "" {
			return fmt.Errorf("%s: %s", obstacle, event.Message)
		}
	}
	return nil
}

func (g *guest) obstacleIn(event *corev1.Event) string {
	switch {
	case event.Reason == "FailedScheduling" && strings.Contains(event.Message, "limits") && !g.testsLimits.Load():
		return fmt.Sprintf("--max-nodes %d, or the limits in --node-pool, kept the spec from a node", g.plan.MaxNodes)
	case event.Reason == "Failed" && strings.Contains(event.Message, "pull image"):
		return "a node could not pull --pod-image"
	case event.Reason == "FailedCreate":
		return "the cluster refused the spec's pods"
	case event.Reason == "InsufficientCapacityError" && !g.plan.Lacks.Has(capability.SimulatedWorld):
		return "the cloud had no capacity"
	}
	return ""
}

// impersonal matches a series whose labels cannot name anything of the user's.
var impersonal = regexp.MustCompile(`^\w+(\{((le|quantile|reason|result|controller|consolidation_type|decision)="[^"]*",?)*\})? `)

// Publishable keeps the series about the attempt's own objects, and those about none.
func (g *guest) Publishable(scrape []byte) (kept []byte) {
	for line := range bytes.Lines(scrape) {
		if impersonal.Match(line) || bytes.Contains(line, []byte(g.namespace)) {
			kept = append(kept, line...)
		}
	}
	return kept
}
