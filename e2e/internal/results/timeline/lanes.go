package timeline

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/explain"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// How many lanes of each sort a timeline has at most.
const (
	maxOthers   = 24
	maxMachines = 40
	maxPods     = 120
	// nameWidth is the most that Kubernetes allows.
	nameWidth = 253
)

// laneSet has a lane for every object of a history, shown or not. Each list is in the order of appearance.
type laneSet struct {
	others, machines, pods []*Lane

	// byName is without UIDs, which most requests lack.
	byName  map[history.Ref]*Lane
	byUID   map[types.UID]*Lane
	subject *Lane
}

func lanesOf(h *history.History, records []history.Record, subject history.Ref) *laneSet {
	c := &laneSet{byName: map[history.Ref]*Lane{}, byUID: map[types.UID]*Lane{}}
	c.addMachines(h)
	for _, ref := range h.Objects("Pod") {
		pod, node := c.add(ref), decodePartial(h.Latest(ref)).Spec.NodeName
		pod.Node, pod.machine = text.Line(node, nameWidth), c.lane(history.Ref{Kind: "Node", Name: node})
	}
	for _, ref := range slices.Concat(h.Objects(explain.NodeClassKind), h.Objects("NodePool"), h.Objects("PodDisruptionBudget")) {
		c.add(ref)
	}
	tearingDown := false
	for _, record := range records {
		switch change, request := record.Change, record.Request; {
		case record.Teardown != nil:
			tearingDown = true
		case change != nil && change.Ref.Kind != "Event" && change.Ref.Kind != "ConfigMap":
			c.add(change.Ref)
		case request != nil && !tearingDown && (request.Subresource == "eviction" || request.Verb == "delete" && request.User == history.KarpenterUser):
			if lane := c.lane(request.Object); lane != nil {
				lane.disturbed = true
			}
		}
	}
	if subject.Name != "" {
		c.subject = c.add(subject)
		c.subject.Subject = true
	}
	return c
}

// addMachines gives each Node its NodeClaim's lane. A NodeClaim names its Node only once that has registered.
func (c *laneSet) addMachines(h *history.History) {
	byNode, byProviderID := map[string]*Lane{}, map[string]*Lane{}
	for _, ref := range h.Objects("NodeClaim") {
		lane, status := c.add(ref), decodePartial(h.Latest(ref)).Status
		byNode[status.NodeName], byProviderID[status.ProviderID] = lane, lane
	}
	delete(byProviderID, "")
	for _, ref := range h.Objects("Node") {
		if lane := cmp.Or(byNode[ref.Name], byProviderID[decodePartial(h.Latest(ref)).Spec.ProviderID]); lane != nil {
			lane.Node, c.byName[withoutUID(ref)] = text.Line(ref.Name, nameWidth), lane
		}
		c.add(ref)
	}
}

func withoutUID(ref history.Ref) history.Ref {
	ref.UID = ""
	return ref
}

func (c *laneSet) lane(ref history.Ref) *Lane { return c.byName[withoutUID(ref)] }

// add returns an object's lane, which it makes if there is none.
func (c *laneSet) add(ref history.Ref) *Lane {
	lane := c.lane(ref)
	if lane == nil {
		lane = &Lane{Kind: text.Line(ref.Kind, nameWidth), Name: text.Line(ref.Name, nameWidth)}
		c.byName[withoutUID(ref)] = lane
		switch ref.Kind {
		case "NodeClaim", "Node":
			c.machines = append(c.machines, lane)
		case "Pod":
			c.pods = append(c.pods, lane)
		default:
			c.others = append(c.others, lane)
		}
	}
	if ref.UID != "" {
		c.byUID[ref.UID] = lane
	}
	return lane
}

// hides reports whether a record is known, without decoding it, to be about a lane that is not shown.
func (c *laneSet) hides(record history.Record) bool {
	var lane *Lane
	switch {
	case record.Change != nil:
		lane = c.byUID[cmp.Or(record.Change.About, record.Change.Ref.UID)]
	case record.Request != nil:
		lane = c.lane(record.Request.Object)
	}
	return lane != nil && !lane.shown
}

// choose picks the lanes to show, puts each pod below its machine, and says what it left out.
func (c *laneSet) choose() (lanes []*Lane, notes []string) {
	notes = slices.Concat(c.show(c.machines, maxMachines, "nodes"), c.show(c.pods, maxPods, "pods"), c.show(c.others, maxOthers, "other objects"))
	shown := func(all []*Lane) []*Lane { return lo.Filter(all, func(l *Lane, _ int) bool { return l.shown }) }
	// What governs the machines goes above them.
	lanes, rest := lo.FilterReject(shown(c.others), func(l *Lane, _ int) bool {
		return l.Kind == "NodePool" || l.Kind == explain.NodeClassKind || l.Kind == "PodDisruptionBudget"
	})
	pods := shown(c.pods)
	for _, machine := range shown(c.machines) {
		lanes = append(lanes, machine)
		for _, pod := range pods {
			if pod.machine == machine {
				pod.Nested, lanes = true, append(lanes, pod)
			}
		}
	}
	return slices.Concat(lanes, slices.DeleteFunc(pods, func(pod *Lane) bool { return pod.Nested }), rest), notes
}

func (c *laneSet) show(lanes []*Lane, limit int, noun string) (notes []string) {
	ranked := slices.Clone(lanes)
	slices.SortStableFunc(ranked, func(a, b *Lane) int { return cmp.Compare(c.priority(b), c.priority(a)) })
	for _, lane := range ranked[:min(limit, len(ranked))] {
		lane.shown = true
	}
	if len(lanes) <= limit {
		return nil
	}
	return []string{fmt.Sprintf("Showing %d of %d %s.", limit, len(lanes), noun)}
}

// priority ranks a lane among those of its sort. Machines are chosen before pods.
func (c *laneSet) priority(l *Lane) int {
	switch {
	case l.Subject:
		return 4
	case c.subject != nil && (l == c.subject.machine || l.machine == cmp.Or(c.subject.machine, c.subject)):
		return 3
	case l.disturbed:
		return 2
	case l.machine != nil && l.machine.shown:
		return 1
	}
	return 0
}
