package invariant

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const (
	ready = "Ready"

	isTrue    = metav1.ConditionTrue
	isFalse   = metav1.ConditionFalse
	isUnknown = metav1.ConditionUnknown

	// providers stands for the reasons that a provider or node class supplies.
	providers = "*"
	// awaiting is the reason with which any condition may be Unknown.
	awaiting = "AwaitingReconciliation"
)

// term gives reasons that a condition may have with one status. It is written out, not taken from Karpenter's constants,
// since users' alerts match these words, and a rename must not pass.
type term struct {
	conditionType string
	status        metav1.ConditionStatus
	releases      release.Set
	reasons       []string
}

func says(conditionType string, status metav1.ConditionStatus, releases release.Set, reasons ...string) term {
	return term{conditionType, status, releases, reasons}
}

// plain is a condition that is True with its own type as the reason.
func plain(conditionType string, releases release.Set) term {
	return says(conditionType, isTrue, releases, conditionType)
}

var readyTerms = []term{
	plain(ready, ""),
	says(ready, isFalse, "", "UnhealthyDependents"),
	says(ready, isUnknown, "1.0", "UnhealthyDependents"),
	says(ready, isUnknown, ">=1.1", "ReconcilingDependents"),
}

var terms = map[string][]term{
	"NodePool": append([]term{
		plain("ValidationSucceeded", ""),
		says("ValidationSucceeded", isFalse, "", "NodePoolValidationFailed"),
		plain("NodeClassReady", ""),
		says("NodeClassReady", isFalse, "", "NodeClassNotFound", "NodeClassTerminating", "NodeClassReadinessUnknown", providers),
		plain("NodeRegistrationHealthy", ">=1.3"),
		says("NodeRegistrationHealthy", isFalse, ">=1.3", "RegistrationFailed", "LaunchFailed", awaiting, providers),
	}, readyTerms...),
	"NodeClaim": append([]term{
		plain("Launched", ""),
		says("Launched", isUnknown, "", "LaunchFailed", providers),
		plain("Registered", ""),
		says("Registered", isUnknown, "", "NodeNotFound"),
		says("Registered", isUnknown, ">=1.11", "RegistrationHookPending"),
		says("Registered", isFalse, "", "MultipleNodesFound"),
		says("Registered", isFalse, "<=1.4", "UnregisteredTaintNotFound"),
		plain("Initialized", ""),
		says("Initialized", isUnknown, "", "NodeNotFound", "NodeNotReady", "StartupTaintsExist", "KnownEphemeralTaintsExist", "ResourceNotRegistered"),
		says("Initialized", isUnknown, ">=1.14", "DRADriverPoolsNotPublished"),
		says("Initialized", isUnknown, ">=1.15", "Rebooting"),
		says("Drifted", isTrue, "", "NodePoolDrifted", "RequirementsDrifted", cloud.ImageDrifted, providers),
		says("Drifted", isTrue, ">=1.1", "InstanceTypeNotFound"),
		plain("Consolidatable", ""),
		plain("InstanceTerminating", ""),
		plain("ConsistentStateFound", ""),
		says("ConsistentStateFound", isFalse, "", "ConsistencyCheckFailed"),
		plain("DisruptionReason", "1.2 - 1.4"),
		says("DisruptionReason", isTrue, ">=1.2", "Drifted", "Empty", "Underutilized"),
		says("DisruptionReason", isTrue, ">=1.15", "Unhealthy"),
		plain("Drained", ">=1.6"),
		says("Drained", isUnknown, ">=1.6", "Draining"),
		plain("VolumesDetached", ">=1.6"),
		says("VolumesDetached", isUnknown, ">=1.6", "AwaitingVolumeDetachment"),
		says("VolumesDetached", isFalse, ">=1.6", "TerminationGracePeriodElapsed"),
		says(rebooting, isTrue, ">=1.15", "RebootRequested", "RebootIssued"),
		says(rebooting, isFalse, ">=1.15", "RebootSucceeded", "RebootFailed"),
	}, readyTerms...),
}

// vocabulary has one release's reasons, by kind and type, and then by status.
type vocabulary map[kindAndType]map[metav1.ConditionStatus][]string

type kindAndType struct{ kind, conditionType string }

func vocabularyOf(versions ...string) vocabulary {
	v := vocabulary{}
	for kind, list := range terms {
		for _, t := range list {
			if !slices.ContainsFunc(versions, t.releases.Has) {
				continue
			}
			key := kindAndType{kind, t.conditionType}
			if v[key] == nil {
				v[key] = map[metav1.ConditionStatus][]string{isUnknown: {awaiting}}
			}
			v[key][t.status] = append(v[key][t.status], t.reasons...)
		}
	}
	return v
}
