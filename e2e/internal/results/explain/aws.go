package explain

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/kwok/aws"
)

// AWS is what every line for a call to the simulated AWS is about.
var AWS = history.Ref{Kind: "AWS"}

// NodeClassKind is the AWS provider's NodeClass.
const NodeClassKind = "EC2NodeClass"

// describeCall takes the names of the NodeClaims by the ids of their instances.
func describeCall(call *aws.Call, claims map[string]string) Line {
	l := Line{About: AWS, Kind: Call, Label: call.Action, What: call.String(), resources: call.Resources}
	if names := lo.Compact(lo.Map(call.Resources, func(id string, _ int) string { return claims[id] })); len(names) > 0 {
		l.What += " (NodeClaim " + strings.Join(lo.Uniq(names), ", ") + ")"
	}
	switch refusal := refusalOf(call); {
	case refusal != "":
		l.Kind, l.Label = Refusal, refusal
	case call.Action == "ReceiveMessage" && len(call.Resources) > 0:
		l.Kind, l.Label = Message, "message"
	case call.DryRun || onlyReads(call):
		l.Kind, l.Label = Poll, ""
	case call.Error != "":
	case call.Fleet != nil:
		l.Kind, l.Label = Launch, "launched"
	case call.Action == "TerminateInstances":
		l.Kind, l.Label = Deletion, "terminated"
	}
	return l
}

// refusalOf is empty for the errors by which the controller learns that it may act, or that something is not there.
func refusalOf(call *aws.Call) string {
	absent := strings.Contains(call.Error, "NotFound") || call.Error == "NoSuchEntity"
	switch {
	case call.Unsupported != "":
		return "unsupported"
	case call.Error == "DryRunOperation", absent && call.Fleet == nil:
		return ""
	case call.Error == "" && call.Fleet != nil && len(call.Resources) == 0:
		return lo.FirstOr(call.Fleet.Errors, "nothing launched")
	}
	return call.Error
}

func onlyReads(call *aws.Call) bool {
	return slices.ContainsFunc([]string{"Describe", "Get", "List", "Receive"}, func(verb string) bool { return strings.HasPrefix(call.Action, verb) })
}

// instanceID is the last part of one of AWS's provider IDs, and empty for any other.
func instanceID(providerID string) string {
	if !strings.HasPrefix(providerID, "aws://") {
		return ""
	}
	return path.Base(providerID)
}

// instanceOf returns the id of the EC2 instance that a NodeClaim or a Node stands for, or "".
func instanceOf(change *history.Change) string {
	if change == nil || change.Ref.Kind != "NodeClaim" && change.Ref.Kind != "Node" {
		return ""
	}
	var object struct{ Spec, Status struct{ ProviderID string } }
	_ = json.Unmarshal(change.JSON(), &object) // an object of another shape has no instance
	return instanceID(object.Spec.ProviderID + object.Status.ProviderID)
}

func claimsByInstance(h *history.History) map[string]string {
	claims := map[string]string{}
	for _, ref := range h.Objects("NodeClaim") {
		claims[instanceOf(h.Latest(ref))] = ref.Name
	}
	delete(claims, "")
	return claims
}

// callsAbout picks the calls that name the objects' instances, and all that were refused, as a failed fleet names none.
func callsAbout(h *history.History, lines []Line, objects []history.Ref) []Line {
	instances := lo.Compact(lo.Map(objects, func(ref history.Ref, _ int) string { return instanceOf(h.Latest(ref)) }))
	calls := lo.Filter(lines, func(l Line, _ int) bool {
		return l.About == AWS && (l.breach || l.Kind == Refusal || lo.Some(l.resources, instances))
	})
	if len(calls) > awsLines {
		return slices.DeleteFunc(calls, func(l Line) bool { return l.Kind == Poll && !l.breach })
	}
	return calls
}

// selected lists what a field of a NodeClass's status has resolved to, such as its AMIs. The order of such a list says nothing.
func selected(list json.RawMessage) string {
	var items []struct{ ID, State string }
	_ = json.Unmarshal(list, &items) // a field of another shape has no ids
	var ids []string
	for _, item := range items {
		if item.ID != "" {
			ids = append(ids, item.ID+lo.Ternary(item.State == "", "", " ("+item.State+")"))
		}
	}
	slices.Sort(ids)
	return strings.Join(slices.Compact(ids), ",")
}
