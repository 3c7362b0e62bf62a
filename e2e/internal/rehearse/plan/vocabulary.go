package plan

import (
	"maps"
	"slices"
	"strings"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
)

// noter lists a substitution for the object at hand.
type noter func(format string, args ...any)

func unsaid(string, ...any) {}

// vocabulary rewrites node labels into those that the simulated cloud has. One name gets one translation in every object.
type vocabulary struct {
	target target
	// groups are those of the NodeClasses that the pools name.
	groups sets.Set[string]
	// zones and zoneIDs give each of the user's the number of a simulated one.
	zones, zoneIDs map[string]int
	// described says that the user has given EC2's descriptions of the instance types.
	described bool
}

func newVocabulary(target target, described bool) *vocabulary {
	return &vocabulary{target: target, groups: sets.New[string](), zones: map[string]int{}, zoneIDs: map[string]int{}, described: described}
}

func (v *vocabulary) learn(items []check.Item) {
	for _, item := range items {
		if item.Kind.GroupKind() == poolKind {
			v.groups.Insert(item.Field("spec.template.spec.nodeClassRef.group").Text)
		}
	}
}

// term is a label with some values. Its key is empty once it has been dropped.
type term struct {
	key    string
	values []string
}

func (t term) mapped(key string, value func(string) string) term {
	// A value with no equivalent stays, and matches nothing.
	return term{key, lo.Uniq(lo.Map(t.values, func(v string, _ int) string { return lo.CoalesceOrEmpty(value(v), v) }))}
}

func (t term) String() string { return strings.TrimSpace(t.key + " " + strings.Join(t.values, ",")) }

func (v *vocabulary) translate(written term, note noter) term {
	t := v.target.relabel(v.located(v.fromForeign(written)))
	switch {
	case !v.described && (t.key == awsv1.LabelInstanceEBSBandwidth || t.key == awsv1.LabelInstanceCPUSustainedClockSpeedMhz):
		note("the label %s is dropped, as only --instance-types tells it", written.key)
		return term{}
	case t.key == "":
		note("the label %s is dropped, as the simulated cloud has no equivalent", written.key)
	case t.key != written.key && slices.Equal(t.values, written.values):
		note("the label %s becomes %s", written.key, t.key)
	case !slices.Equal(t.values, written.values):
		note("%s becomes %s", written, t)
	}
	return t
}

func (v *vocabulary) located(t term) term {
	switch t.key {
	case corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology.ebs.csi.aws.com/zone":
		// A simulated node has only the usual label.
		return t.mapped(corev1.LabelTopologyZone, v.zone)
	case awsv1.LabelTopologyZoneID:
		return t.mapped(t.key, func(id string) string { return []string{"use1-az1", "use1-az2", "use1-az3"}[assign(v.zoneIDs, id, 3)] })
	}
	return t
}

func isRegion(key string) bool {
	return key == corev1.LabelTopologyRegion || key == corev1.LabelFailureDomainBetaRegion
}

func (v *vocabulary) zone(name string) string {
	zones := v.target.zones()
	return zones[assign(v.zones, name, len(zones))]
}

// OwnZones returns the user's name for each simulated zone that stands for only one.
func (p *Plan) OwnZones() map[string]string {
	own := map[string]string{}
	for place, names := range lo.GroupBy(lo.Keys(p.words.zones), func(name string) int { return p.words.zones[name] }) {
		if len(names) == 1 {
			own[p.target().zones()[place]] = names[0]
		}
	}
	return own
}

// assign keeps a name's last letter or digit where that place is free, and shares a place only when none is.
func assign(places map[string]int, name string, count int) int {
	if place, known := places[name]; known {
		return place
	}
	taken := slices.Collect(maps.Values(places))
	last := name[max(len(name)-1, 0):]
	wanted := max(strings.Index("abcd"[:count], last), strings.Index("1234"[:count], last), 0)
	free, found := lo.Find(append([]int{wanted}, lo.Range(count)...), func(place int) bool { return !slices.Contains(taken, place) })
	places[name] = lo.Ternary(found, free, len(places)%count)
	return places[name]
}

func domainOf(key string) string {
	domain, _, _ := strings.Cut(key, "/")
	return domain
}

func (v *vocabulary) requirements(written []karpv1.NodeSelectorRequirementWithMinValues, note noter) []karpv1.NodeSelectorRequirementWithMinValues {
	kept := []karpv1.NodeSelectorRequirementWithMinValues{}
	for _, requirement := range written {
		t := v.translate(term{requirement.Key, requirement.Values}, note)
		if t.key == "" {
			continue
		}
		if least := requirement.MinValues; least != nil && requirement.Operator == corev1.NodeSelectorOpIn && *least > len(t.values) {
			note("minValues of %s is %d, not %d", t.key, len(t.values), *least)
			requirement.MinValues = new(len(t.values))
		}
		requirement.Key, requirement.Values = t.key, t.values
		kept = append(kept, requirement)
	}
	return kept
}

func (v *vocabulary) labels(written map[string]string, note noter) map[string]string {
	kept := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(written)) {
		if t := v.translate(term{key, []string{written[key]}}, note); t.key != "" {
			kept[t.key] = t.values[0]
		}
	}
	return kept
}

// selectorTerm keeps a term whose expressions are all dropped from matching no node, as an empty one would.
func (v *vocabulary) selectorTerm(selector *corev1.NodeSelectorTerm, note noter) {
	for i, expression := range selector.MatchExpressions {
		t := v.translate(term{expression.Key, expression.Values}, note)
		selector.MatchExpressions[i] = lo.Ternary(t.key == "",
			corev1.NodeSelectorRequirement{Key: corev1.LabelOSStable, Operator: corev1.NodeSelectorOpExists},
			corev1.NodeSelectorRequirement{Key: t.key, Operator: expression.Operator, Values: t.values})
	}
}
