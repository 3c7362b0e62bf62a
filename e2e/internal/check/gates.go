package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/admission"
	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const settingsManual = "https://karpenter.sh/docs/reference/settings/"

var (
	gateOff        = newRule("needs-gate", Warning, settingsManual)
	gateUnknown    = newRule("needs-gate", Note, settingsManual)
	unknownSetting = newRule("unknown-setting", Warning, settingsManual)

	_ = register(analyzer{order: 35, run: eachObject(unknownSettings)})
	_ = register(analyzer{order: 36, run: eachObject(gatedFields)})
	_ = register(analyzer{order: 37, run: eachWorkload(gatedPods)})
)

// feature is something that a setting turns on.
type feature struct {
	// variable holds it, as an entry of that name if it is a gate.
	variable, gate string
	// path is its value in the chart.
	path string
	// inverted says that the setting turns it off.
	inverted bool
}

func coreGate(gate release.Gate) feature {
	return feature{variable: release.GatesSetting, gate: string(gate), path: "settings.featureGates." + strings.ToLower(string(gate[:1])) + string(gate[1:])}
}

var (
	kubeletExpressions = feature{variable: "AWS_FEATURE_GATES", gate: "NodeClassCEL", path: "settings.awsFeatureGates.nodeClassCEL"}
	resourceClaims     = feature{variable: release.IgnoreDRASetting, path: "settings.ignoreDRARequests", inverted: true}
)

// gatesIn reads a list such as A=true,B=false.
func gatesIn(list string) map[string]string {
	return lo.SliceToMap(lo.Compact(strings.Split(strings.ReplaceAll(list, " ", ""), ",")), func(entry string) (string, string) {
		name, value, _ := strings.Cut(entry, "=")
		return name, value
	})
}

// turnsOn returns whether the settings do so, and whether they tell.
func (s *settings) turnsOn(f feature, byDefault bool) (on, known bool) {
	given, set := s.variable(f.variable)
	if !set {
		given, set = s.value(f.path)
	} else if value := given.Text(""); f.gate != "" && !strings.ContainsAny(value, "${") && value != "" {
		on, err := strconv.ParseBool(gatesIn(value)[f.gate])
		return on || err != nil && byDefault, true
	}
	if enabled, has := s.value("settings.enableDRA"); !set && has && f == resourceClaims {
		return enabled.Text("") != "false", true
	}
	if !set {
		return byDefault, !s.partial
	}
	value, err := strconv.ParseBool(given.Text(""))
	return value != f.inverted, err == nil && !given.Field("").HasPlaceholder
}

// state is on if any installation that may serve the cluster turns the feature on, and known if then all of them tell.
func (p *pass) state(f feature) (on, known bool) {
	byDefault := f.variable == release.GatesSetting && release.Gate(f.gate).IsOn(p.karpenter, nil)
	known = len(p.around.settings) > 0
	for _, s := range p.around.settings {
		one, tells := s.turnsOn(f, byDefault)
		if one && tells {
			return true, true
		}
		known = known && tells
	}
	return byDefault && !known, known
}

// needs reports a field that does nothing unless a feature is on.
func (p *pass) needs(f feature, s *subject, path, what, consequence, spec string) []Finding {
	name := lo.Ternary(f.gate != "", "the feature gate "+f.gate, f.variable+"=false")
	set := fmt.Sprintf("set %s: %t in the chart's values", f.path, !f.inverted)
	on, known := p.state(f)
	switch {
	case f.variable == release.GatesSetting && !release.Gate(f.gate).Releases().Has(p.karpenter):
		return []Finding{gateOff.shownBy(spec).on(s.Object, path, details{fmt.Sprintf("%s needs %s, which Karpenter %s does not have", what, name, p.karpenter), consequence, "upgrade Karpenter first"})}
	case on:
		return nil
	case known:
		return []Finding{gateOff.shownBy(spec).on(s.Object, path, details{fmt.Sprintf("%s needs %s, which the settings leave off", what, name), consequence, set})}
	}
	return []Finding{gateUnknown.shownBy(spec).on(s.Object, path, details{
		fmt.Sprintf("%s needs %s, which is not the default", what, name), "without it, " + consequence, set + ", and pass those with --values",
	})}
}

func gatedFields(p *pass, s *subject) (findings []Finding) {
	const reservations = "spec.capacityReservationSelectorTerms"
	switch {
	case s.Unserved != nil, len(s.Errors)+len(s.Unready) > 0, s.pool != nil && builtInPools[s.pool.Provider] != nil:
	case s.pool != nil:
		if s.pool.spec.Replicas != nil {
			findings = p.needs(coreGate(release.StaticCapacity), s, "spec.replicas", "spec.replicas", "the NodePool launches no node", "static/holds-replicas")
		}
		if i := slices.IndexFunc(s.pool.spec.Disruption.Budgets, func(b karpv1.Budget) bool { return slices.Contains(b.Reasons, "Unhealthy") && b.Nodes != "0" }); i >= 0 {
			findings = append(findings, p.needs(coreGate(release.NodeRepair), s, budgetPath(i), "a budget for Unhealthy", "no node is repaired", "repair/off-by-default")...)
		}
	case s.Kind.GroupKind() == ec2NodeClass:
		if s.Field(reservations).Len > 0 {
			findings = p.needs(coreGate(release.ReservedCapacity), s, reservations, reservations, "the terms select no reservation", "reserved/gate-default")
		}
		if paths := admission.KubeletExpressions(s.Object); len(paths) > 0 && p.cluster.AWS.LeavesKubeletOpen() {
			findings = append(findings, p.needs(kubeletExpressions, s, paths[0], paths[0]+" is no number, and an expression", "the EC2NodeClass is not Ready, and launches no node", "aws/kubelet-expressions")...)
		}
	case s.Kind.Group == admission.CoreGroup && s.Kind.Kind == "NodeOverlay":
		return p.needs(coreGate(release.NodeOverlay), s, "kind", "a NodeOverlay", "Karpenter ignores it", "overlay/capacity")
	case s.Kind.Kind == "CapacityBuffer" && len(p.around.pools) > 0:
		return p.needs(coreGate(release.CapacityBuffer), s, "kind", "a CapacityBuffer", "Karpenter keeps no room for it", "buffer/provisions-spare")
	}
	return findings
}

func gatedPods(p *pass, w *workload) {
	if len(w.template.Spec.ResourceClaims) > 0 && w.getsNodes() && release.Set(">=1.7").Has(p.karpenter) {
		// On a static NodePool's nodes, such pods need nothing of Karpenter.
		if its := p.poolFor(w); its != nil && builtInPools[its.Provider] == nil && !slices.ContainsFunc(p.around.pools, func(other *pool) bool { return other.spec.Replicas != nil }) {
			p.findings = append(p.findings, p.needs(resourceClaims, w.subject, w.podPath+"spec.resourceClaims", "a pod with resourceClaims", "Karpenter launches no node for it", "scheduling/dra-pods-ignored")...)
		}
	}
	if path := w.podPath + "metadata.annotations." + corev1.PodDeletionCost; w.Has(path) && release.PodDeletionCostManagement.Releases().Has(p.karpenter) {
		if on, _ := p.state(coreGate(release.PodDeletionCostManagement)); on {
			p.report(deletionCostOverwritten.on(w.Object, path, details{
				"with the feature gate PodDeletionCostManagement, Karpenter writes " + corev1.PodDeletionCost + " itself",
				"this value is overwritten or removed, and no longer steers consolidation", "put it in karpenter.sh/disruption-cost",
			}))
		}
	}
}

var deletionCostOverwritten = newRule("deletion-cost-overwritten", Warning, "deletion-cost/spares-kept-nodes")

// retiredVariables has what to do about each that 1.0 dropped.
var retiredVariables = map[string]string{
	"LOGGING_CONFIG": "use LOG_LEVEL and LOG_OUTPUT_PATHS", "ASSUME_ROLE_ARN": "give the role to the controller's pod", "ASSUME_ROLE_DURATION": "remove it",
	"LEADER_ELECT": "use DISABLE_LEADER_ELECTION",
}

func unknownSettings(p *pass, s *subject) (findings []Finding) {
	if s.settings == nil {
		return nil
	}
	report := func(at manifest.Object, message, fix string) {
		findings = append(findings, unknownSetting.within(s.Object, at.Field("").Position, details{message, "it is ignored, so the default holds", fix}))
	}
	for _, layer := range s.settings.layers {
		if p.chart == nil {
			break
		}
		for _, unknown := range p.chart.Unknown(layer) {
			fix := cmp.Or(prefixed("write ", unknown.Meant), "remove it")
			if strings.HasSuffix(strings.ToLower(unknown.Path), "featuregates.drift") {
				fix = `drift cannot be turned off; a budget of "0" for Drifted holds it`
			}
			report(layer.At(unknown.Path), fmt.Sprintf("the chart of %s has no value %s", cmp.Or(p.aws, "this checkout"), unknown.Path), fix)
		}
	}
	for _, name := range slices.Sorted(slices.Values(lo.Keys(retiredVariables))) {
		if value, set := s.settings.variable(name); set {
			report(value, "Karpenter does not read "+name+" from 1.0", retiredVariables[name])
		}
	}
	if list, set := s.settings.variable(release.GatesSetting); set && !strings.ContainsAny(list.Text(""), "${") {
		known := lo.FilterMap(release.Gates(), func(g release.Gate, _ int) (string, bool) { return string(g), g.Releases().Has(p.karpenter) })
		gates := gatesIn(list.Text(""))
		for _, name := range slices.Sorted(slices.Values(lo.Without(lo.Keys(gates), known...))) {
			// To turn off what is not there does no harm, except for drift, which is then always on.
			if on, _ := strconv.ParseBool(gates[name]); on != (name == "Drift") {
				report(list, fmt.Sprintf("Karpenter %s has no feature gate %s", p.karpenter, name), cmp.Or(prefixed("write ", text.Closest(name, known)), "remove it"))
			}
		}
	}
	return findings
}
