package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Placeholder is one that was not set, with the value generated for it. One name has one value in all files.
type Placeholder struct {
	// Position is that of the first use.
	Position
	// Value is empty for one in a syntax that --set does not fill.
	Name, Value string
}

var (
	integerKey = regexp.MustCompile(`^(.*[rR]eplicas|.*Port|port|.*Seconds|.*Threshold|weight|minValues|parallelism|completions|backoffLimit|maxPods|podsPerCore|iops|throughput|minAvailable|maxUnavailable|maxSurge|maxSkew|runAs(User|Group)|fsGroup)$`)
	// samples have a value for each key that would refuse a mere name.
	samples = map[string]string{
		"amiFamily": "Custom", "consolidateAfter": "1h", "consolidationPolicy": "WhenEmptyOrUnderutilized",
		"duration": "1h", "effect": "NoSchedule", "expireAfter": "720h", "nodes": "10", "schedule": "0 0 * * *",
		"terminationGracePeriod": "1h", "volumeSize": "100Gi", "volumeType": "gp3", "ownerID": "111122223333",
	}
	// labelSamples have one for each label that is known to take only some values.
	labelSamples = map[string]string{"kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "karpenter.sh/capacity-type": "on-demand"}
	// idPrefixes go by the list that an id is in.
	idPrefixes = map[string]string{"amiSelectorTerms": "ami-", "subnetSelectorTerms": "subnet-", "securityGroupSelectorTerms": "sg-", "capacityReservationSelectorTerms": "cr-"}
	unit       = regexp.MustCompile(`^([KMGTP]i|[smhkMGT%])$`)
)

// field is a node with the key that it is under, which is empty for a list's item.
type field struct {
	*yaml.Node
	key string
}

// use is a field with a placeholder in its key or value.
type use struct {
	field
	parent, grandparent field
	object              *Object
}

// findUses appends the uses in a field and below it.
func findUses(uses []use, at use) []use {
	if isVerbatim(at.key, at.Node) {
		return uses
	}
	if (strings.ContainsAny(at.Value, "$<") || strings.ContainsAny(at.key, "$<")) && placeholderPattern.MatchString(at.key+" "+at.Value) {
		uses = append(uses, at)
	}
	for key, child := range children(at.Node) {
		uses = findUses(uses, use{field{child, key}, at.field, at.parent, at.object})
	}
	return uses
}

// fillPlaceholders chooses each value by the first field that needs a particular one, and then uses it everywhere.
func (r *Reader) fillPlaceholders() error {
	var uses []use
	for i := range r.Objects {
		// A dashboard's ${NAME} is a variable of its own.
		if root := (field{Node: r.Objects[i].root}); !r.Objects[i].Kind.Empty() {
			uses = findUses(uses, use{root, root, root, &r.Objects[i]})
		}
	}
	index := map[string]int{}
	for _, u := range uses {
		for _, written := range placeholderPattern.FindAllString(u.key+" "+u.Value, -1) {
			name := nameIn(written)
			if _, known := index[name]; !known {
				index[name] = len(r.Placeholders)
				r.Placeholders = append(r.Placeholders, Placeholder{Position: u.object.positionOf(u.Node), Name: name})
			}
			if p := &r.Placeholders[index[name]]; p.Value == "" && len(u.Value) < 512 {
				p.Value = u.sampleFor(written)
			}
		}
	}
	for i, p := range r.Placeholders {
		r.Placeholders[i].Value = cmp.Or(p.Value, nameLike(p.Name))
	}
	fill := func(s string) string {
		return placeholderPattern.ReplaceAllStringFunc(s, func(written string) string { return r.Placeholders[index[nameIn(written)]].Value })
	}
	keysFilled := map[*yaml.Node]bool{}
	for _, u := range uses {
		u.object.mark(u.Node, false)
		u.Value = fill(u.Value)
		key := fill(u.key)
		if number, err := strconv.Atoi(u.Value); err == nil && integerKey.MatchString(key) {
			*u.Node = *literal(strconv.Itoa(number), u.Line)
		}
		if key == u.key || keysFilled[u.parent.Node] {
			continue
		}
		keysFilled[u.parent.Node] = true
		for pair := range slices.Chunk(u.parent.Content, 2) {
			if !isVerbatim(pair[0].Value, pair[1]) {
				pair[0].Value = fill(pair[0].Value)
			}
		}
		if checkUniqueKeys(u.parent.Node) != nil {
			return fileError(u.object.File, errorAt(u.parent.Line, "placeholder values make two keys below this line the same; give the values with --set NAME=VALUE"))
		}
	}
	return nil
}

func nameIn(written string) string { return strings.Trim(written, "${}<>") }

// nameLike is fit for an object's name and a label's value, and short enough to be part of one.
func nameLike(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name[:min(len(name), 24)]), func(r rune) bool { return strings.ContainsRune("_.-", r) })
	return cmp.Or(strings.Join(words, "-"), "x")
}

// sampleFor returns the value that a field needs its placeholder to have, or "" if a name will do.
func (u use) sampleFor(written string) string {
	before, after, inValue := strings.Cut(u.Value, written)
	if !inValue {
		return ""
	}
	sample := cmp.Or(samples[u.key], labelSamples[u.key])
	switch {
	case before == "" && unit.MatchString(after), integerKey.MatchString(u.key):
		return "1"
	case u.key == "alias":
		return sampleAlias(before, after, stringAt(u.object.root, "spec.amiFamily"))
	case u.key == "schedule" && u.Value != written:
		return "1"
	case slices.Contains([]string{"limits", "requests", "kubeReserved", "systemReserved"}, u.parent.key):
		sample = "100"
		if strings.Contains(u.key, "memory") || strings.Contains(u.key, "storage") {
			sample = "100Gi"
		}
		// A container must fit a node, and a NodePool must have room for many.
		if u.grandparent.key == "resources" || strings.HasSuffix(u.parent.key, "Reserved") {
			sample = strings.Replace(sample, "100", "1", 1)
		}
	case u.key == "id" && idPrefixes[u.grandparent.key] != "":
		sample = idPrefixes[u.grandparent.key] + "00000000000000001"
	case u.parent.key == "values" && slices.Contains([]string{"Gt", "Gte", "Lt", "Lte"}, stringAt(u.grandparent.Node, "operator")):
		sample = "4"
	case u.parent.key == "values":
		sample = labelSamples[stringAt(u.grandparent.Node, "key")]
	}
	if rest, fits := strings.CutPrefix(sample, before); fits && after == "" {
		return rest
	}
	return ""
}

// sampleAlias fills some part of family@version. The family must agree with the NodeClass's own, if it names one.
func sampleAlias(before, after, amiFamily string) string {
	const date = "20250101"
	family := strings.ToLower(amiFamily)
	if family == "" || family == "custom" || placeholderPattern.MatchString(amiFamily) {
		family = "al2023"
	}
	switch {
	case strings.HasPrefix(after, "@"):
		return family
	case strings.HasSuffix(before, "@"):
		return "v" + date
	case before != "":
		return date
	}
	return family + "@v" + date
}
