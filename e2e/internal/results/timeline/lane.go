package timeline

import (
	"encoding/json"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Lane shows what happened to the objects that had one name, or of a NodeClaim and its Node.
type Lane struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Node is the name of a NodeClaim's Node, or of the one that a pod was last bound to.
	Node string `json:"node,omitempty"`
	// Nested says that the lane is a pod's, and follows that of its machine.
	Nested bool `json:"nested,omitempty"`
	// Cloud says that the lane is that of the calls to AWS.
	Cloud bool `json:"cloud,omitempty"`
	// Subject says that the failure is about this lane.
	Subject bool   `json:"subject,omitempty"`
	Phases  []Span `json:"phases,omitempty"`
	Marks   []Mark `json:"marks,omitempty"`

	// machine is a pod's.
	machine *Lane
	// disturbed says that someone asked to evict the lane's object, or that Karpenter deleted it, before the teardown.
	disturbed, shown bool
	states           map[types.UID]state
	state            state
	// latest is the index of the last mark of each kind and object.
	latest map[[2]string]int
}

// state is how an object stands. A lane shows the highest among its objects'.
type state int

const (
	absent state = iota
	present
	up
	waiting
	stopped
	blocking
	tainted
	leaving
)

var stateNames = [...]string{
	absent: "", present: "present", up: "up", waiting: "waiting", stopped: "stopped", blocking: "blocking", tainted: "tainted", leaving: "leaving",
}

// partialObject is what places an object of any kind in the timeline.
type partialObject struct {
	Spec struct {
		NodeName   string         `json:"nodeName"`
		ProviderID string         `json:"providerID"`
		Taints     []corev1.Taint `json:"taints"`
	} `json:"spec"`
	Status struct {
		NodeName           string          `json:"nodeName"`
		ProviderID         string          `json:"providerID"`
		Phase              corev1.PodPhase `json:"phase"`
		DisruptionsAllowed int             `json:"disruptionsAllowed"`
	} `json:"status"`
}

func decodePartial(change *history.Change) (o partialObject) {
	_ = json.Unmarshal(change.JSON(), &o) // an object of another shape has none of these
	return o
}

func stateOf(change *history.Change) state {
	common, kind := change.Common(), change.Ref.Kind
	ready := "Ready"
	switch {
	case change.Gone():
		return absent
	case common.DeletionTimestamp != nil:
		return leaving
	case kind == "PodDisruptionBudget" && decodePartial(change).Status.DisruptionsAllowed == 0:
		return blocking
	case kind == "PodDisruptionBudget":
		return up
	case kind == "Node" && slices.ContainsFunc(decodePartial(change).Spec.Taints, func(t corev1.Taint) bool { return t.Key == karpv1.DisruptedTaintKey }):
		return tainted
	case kind == "NodeClaim":
		ready = karpv1.ConditionTypeInitialized
	case kind != "Node" && kind != "Pod" && kind != "NodePool" && kind != explain.NodeClassKind:
		return present
	}
	switch {
	case meta.IsStatusConditionTrue(common.Status.Conditions, ready):
		return up
	case kind == "Pod" && slices.Contains([]corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, decodePartial(change).Status.Phase):
		return stopped
	}
	return waiting
}

// follow takes in a new version of one of the lane's objects.
func (l *Lane) follow(at Millis, change *history.Change) {
	if l.states == nil {
		l.states = map[types.UID]state{}
	}
	l.states[change.Ref.UID] = stateOf(change)
	if change.Gone() {
		delete(l.states, change.Ref.UID)
	}
	l.enter(at, lo.Max(lo.Values(l.states))) // absent if there is none
}

func (l *Lane) enter(at Millis, s state) {
	if s != l.state {
		l.state, l.Phases = s, begin(l.Phases, at, stateNames[s])
	}
}

// note adds a mark, or counts a refusal or an event as a repeat of the last one.
func (l *Lane) note(at Millis, line explain.Line) {
	mark := Mark{At: at, Kind: line.Kind, Text: text.Line(line.What, textWidth), Label: text.Line(line.Label, labelWidth)}
	if l.Kind == "NodeClaim" {
		mark.Of = line.About.Kind
	}
	if line.Kind == explain.Refusal || line.Kind == explain.Event {
		key := [2]string{string(mark.Kind), mark.Of}
		if i, seen := l.latest[key]; seen && l.Marks[i].Text == mark.Text {
			l.Marks[i].Repeats++
			l.Marks[i].Until = at
			return
		}
		if l.latest == nil {
			l.latest = map[[2]string]int{}
		}
		l.latest[key] = len(l.Marks)
	}
	l.Marks = append(l.Marks, mark)
}
