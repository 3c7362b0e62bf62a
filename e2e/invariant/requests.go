package invariant

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
)

// outrun matches the refusals of a request that was valid for the version that Karpenter had read.
var outrun = regexp.MustCompile(`(?i)is being deleted|precondition|metadata\.uid`)

func (r *run) judgeRequest(request *history.Request) {
	if request.User != history.KarpenterUser {
		return
	}
	invalid := (request.Code == http.StatusBadRequest || request.Code == http.StatusUnprocessableEntity) && !outrun.MatchString(request.Message)
	grace := request.GracePeriodSeconds
	switch key := request.Verb + request.Object.Kind; {
	case invalid && !r.refusedAsInvalid.Has(key):
		r.refusedAsInvalid.Insert(key)
		r.reportSentence(r.at, ValidRequests, request.Object, fmt.Sprintf("Karpenter's %s of a %s to be valid", request.Verb, request.Object.Kind),
			fmt.Sprintf("the API server answered %d: %s", request.Code, request.Message))
	case request.Object.Kind == "Pod" && grace != nil && *grace < 1:
		r.report(r.at, ValidRequests, request.Object, "to get at least a second of grace, without which it goes before its containers have stopped",
			fmt.Sprintf("Karpenter deleted it with gracePeriodSeconds %d", *grace))
	}
}

// judgePoolOf wants a new NodeClaim's NodePool to be one that stays.
func (r *run) judgePoolOf(m *machine) {
	if deleted := m.pool.deletedAt; r.madeByKarpenter(m) && !deleted.IsZero() && deleted.Before(r.horizon) {
		r.report(r.at, LivePool, m.ref, "not to be made for a NodePool that is being deleted",
			fmt.Sprintf("Karpenter created it %.0fs after the deletion of NodePool %s", r.now.Sub(deleted).Seconds(), m.pool.name))
	}
}

// judgeFit wants the instance that a NodeClaim has just got to be one that it asked for.
func (r *run) judgeFit(m *machine) {
	if m.pool.name == "" || !m.claim.Metadata.ownedBy("NodePool") {
		return
	}
	claim := decode[karpv1.NodeClaim](m.change)
	for _, name := range slices.Sorted(maps.Keys(claim.Spec.Resources.Requests)) {
		wanted := claim.Spec.Resources.Requests[name]
		if got, listed := claim.Status.Allocatable[name]; listed && got.Cmp(wanted) < 0 {
			r.report(r.at, Fits, m.ref, fmt.Sprintf("to get an instance with the %s of %s that it requests", &wanted, name),
				fmt.Sprintf("its %s has %s allocatable", claim.Labels[corev1.LabelInstanceTypeStable], &got))
		}
	}
	for _, requirement := range claim.Spec.Requirements {
		if value, has := claim.Labels[requirement.Key]; has && !admits(requirement, value) {
			r.report(r.at, Fits, m.ref, fmt.Sprintf("to meet its own requirement %s %s %q", requirement.Key, requirement.Operator, requirement.Values), "that label was "+value)
		}
	}
}

func (r *run) madeByKarpenter(m *machine) bool { return !r.launchedAt[m.ref.UID].IsZero() }

// admits reports whether a label that exists meets a requirement. It does not call Karpenter's own code, where a mistake would pass for the rule.
func admits(requirement karpv1.NodeSelectorRequirementWithMinValues, value string) bool {
	listed := slices.Contains(requirement.Values, value)
	number, notNumber := strconv.ParseInt(value, 10, 64)
	bound, noBound := strconv.ParseInt(lo.FirstOrEmpty(requirement.Values), 10, 64)
	numeric := notNumber == nil && noBound == nil
	return map[corev1.NodeSelectorOperator]bool{
		corev1.NodeSelectorOpIn: listed, corev1.NodeSelectorOpNotIn: !listed, corev1.NodeSelectorOpExists: true,
		corev1.NodeSelectorOpGt: numeric && number > bound, karpv1.NodeSelectorOpGte: numeric && number >= bound,
		corev1.NodeSelectorOpLt: numeric && number < bound, karpv1.NodeSelectorOpLte: numeric && number <= bound,
	}[requirement.Operator]
}
