package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/rehearse/observe"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/plan"
	"github.com/plumbline/plumbline/e2e/internal/rehearse/trial"
	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// Explained says why the nodes of an export are still there.
type Explained struct {
	// Controller is the one that was asked.
	Controller string                `json:"controller"`
	At         time.Time             `json:"at"`
	Nodes      []observe.Explanation `json:"nodes"`
	// Caveats are the ways in which the simulated cluster is known to differ from the export.
	Caveats []string `json:"caveats,omitempty"`
}

// Explain loads a snapshot into the controller, and lets that act until it has nothing to do at once. It explains the named nodes, or all.
func (r *Rehearsal) Explain(ctx context.Context, names []string) (*Explained, error) {
	claims := slices.Concat(r.result.plan.Claims(), r.result.plan.Unlaunched)
	if len(claims) == 0 {
		return nil, usererr.BadInput(errors.New("the input has no NodeClaim of a NodePool that can be run; export both, with the pods and PDBs"))
	}
	others := lo.Map(r.result.plan.OtherNodes, func(node *corev1.Node, _ int) string { return node.Name })
	others = lo.Without(others, lo.Map(claims, func(c plan.Claim, _ int) string { return c.Exported.Node })...)
	known := lo.Compact(append(lo.FlatMap(claims, func(c plan.Claim, _ int) []string { return []string{c.Exported.Node, c.Name} }), others...))
	if unknown := lo.Without(names, known...); len(unknown) > 0 {
		return nil, usererr.BadInput(fmt.Errorf("the input has no Node or NodeClaim %q; valid choices: %s", unknown[0], listed(lo.Uniq(append(lo.Compact([]string{text.Closest(unknown[0], known)}), known...)))))
	}
	outcome, err := r.look(ctx)
	if err != nil {
		return nil, err
	}
	explained := &Explained{Controller: controllerName(r.result.Provider, r.result.From), At: r.World.At, Nodes: outcome.Explanations, Caveats: r.caveats(outcome)}
	for _, claim := range r.result.plan.Unlaunched {
		hold := observe.Starting(claim)
		if claim.Pool == nil {
			hold = observe.Hold{Object: claim.Object, Why: "its NodePool is not in the input, or is refused", Fix: "export the NodePool too; if it is gone, delete the NodeClaim"}
		}
		explained.Nodes = append(explained.Nodes, observe.Explanation{Claim: claim.Name, Node: claim.Exported.Node, Holds: []observe.Hold{hold}})
	}
	for _, name := range others {
		explained.Nodes = append(explained.Nodes, observe.Explanation{Node: name, Holds: []observe.Hold{{
			Object: "Node " + name, Why: "it has no NodeClaim in the input, and Karpenter removes only nodes that have one", Fix: "scale down the node group that it belongs to",
		}}})
	}
	explained.Nodes = lo.Filter(explained.Nodes, func(n observe.Explanation, _ int) bool {
		return len(names) == 0 || lo.Some(names, []string{n.Node, n.Claim})
	})
	explained.useOwnZones(r.result.plan.OwnZones())
	return explained, nil
}

func (r *Rehearsal) look(ctx context.Context) (outcome trial.Outcome, _ error) {
	if !r.result.plan.Exported() {
		return outcome, nil
	}
	built, err := r.build(ctx)
	if err != nil {
		return outcome, err
	}
	outcome, err = trial.Run(ctx, trial.Config{
		Plan: r.result.plan, Env: built[From], FromSettings: r.result.From.Settings, Drill: trial.None, ShowsUpgrade: true, Timeout: r.timeout(),
		Booted: func() {}, Progress: func(doing string) { fmt.Fprintln(r.Progress, text.Line(doing, lineWidth)) },
	})
	if err == nil && outcome.SetUp.Unsettled != "" {
		err = fmt.Errorf("the export did not settle: %s", outcome.SetUp.Unsettled)
	}
	return outcome, err
}

func (r *Rehearsal) caveats(outcome trial.Outcome) []string {
	caveats := slices.Concat(outcome.Departures, noteLines(r.result.NotRehearsed), noteLines(outcome.Refused), noteLines(r.controllerNotes()),
		lo.Map(r.result.Refused, func(refusal Refusal, _ int) string { return refusal.Object + " is refused: " + refusal.Text }))
	if !slices.ContainsFunc(r.result.plan.Workloads, func(w *plan.Workload) bool { return len(w.Homes) > 0 }) {
		caveats = append(caveats, "the input has no Pods on these nodes, so the scheduler has chosen which pod is where; export them for an answer about each node")
	}
	if outcome.Upgrade.Unsettled != "" {
		caveats = append(caveats, "the controller had not finished: "+outcome.Upgrade.Unsettled)
	}
	return caveats
}

func (e *Explained) useOwnZones(own map[string]string) {
	zones := strings.NewReplacer(lo.Flatten(lo.MapToSlice(own, func(simulated, written string) []string { return []string{simulated, written} }))...)
	for i := range e.Nodes {
		n := &e.Nodes[i]
		n.Zone, n.Says = zones.Replace(n.Zone), lo.Map(n.Says, func(said string, _ int) string { return zones.Replace(said) })
	}
}

// Text is for a terminal.
func (e *Explained) Text() string {
	var page strings.Builder
	line := func(indent int, format string, args ...any) {
		fmt.Fprintf(&page, "%*s%s\n", indent, "", text.Line(fmt.Sprintf(format, args...), 2*lineWidth))
	}
	for _, n := range e.Nodes {
		about := lo.Compact([]string{lo.Ternary(n.Node != "" && n.Claim != "", "NodeClaim "+n.Claim, ""), n.InstanceType, n.CapacityType, n.Zone})
		line(0, "%s%s %s", cmp.Or(n.Node, n.Claim), lo.Ternary(len(about) > 0, " ("+strings.Join(about, ", ")+")", ""), stateOf(n))
		for _, hold := range n.Holds {
			line(2, "%s: %s", hold.Object, hold.Why)
			line(4, "fix: %s", hold.Fix)
		}
		for _, said := range n.Says {
			line(2, "Karpenter says: %s", said)
		}
		if n.Removed == "" && n.Expires.After(e.At) {
			line(2, "it expires in %s", text.Duration(n.Expires.Sub(e.At)))
		}
		page.WriteString("\n")
	}
	line(0, "These are the answers of %s, as of %s.", e.Controller, e.At.Format("Mon 2 Jan 2006 15:04 UTC"))
	for _, caveat := range e.Caveats {
		line(2, "caveat: %s", caveat)
	}
	return page.String()
}

func stateOf(n observe.Explanation) string {
	switch {
	case n.Removed != "" && len(n.Holds) > 0:
		return "would go as " + n.Removed + ", but for this:"
	case n.Removed != "":
		return "is not held: Karpenter removes it as " + n.Removed + ". If yours stays, the export lacks the cause, such as a setting, a price or a shortage of capacity."
	case len(n.Holds) == 0:
		return "stays, and neither the export nor Karpenter's events say why."
	}
	return cmp.Or(map[string]string{observe.Draining: "is draining, and is held by:", observe.Replacement: "has drifted, and is held by:"}[n.From], "is held by:")
}
