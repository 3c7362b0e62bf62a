package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// StandIn is the value made up for a placeholder that was not set. One name has one value in all files.
type StandIn struct {
	// Position is that of the first use.
	Position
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

// fillStandIns chooses each value by the first field that is particular about it, and then puts it in everywhere.
func (r *reader) fillStandIns() error {
	index := map[string]int{}
	for _, object := range r.Objects {
		object.root.eachWithPlaceholder(nil, func(n *node, above []*node) {
			for _, written := range placeholder.FindAllString(n.key+" "+n.text, -1) {
				name := nameIn(written)
				if _, known := index[name]; !known {
					index[name] = len(r.StandIns)
					r.StandIns = append(r.StandIns, StandIn{Position: Position{object.File, n.line}, Name: name})
				}
				if standIn := &r.StandIns[index[name]]; standIn.Value == "" && len(n.text) < 512 {
					standIn.Value = suiting(written, n, above)
				}
			}
		})
	}
	for i, standIn := range r.StandIns {
		r.StandIns[i].Value = cmp.Or(standIn.Value, nameLike(standIn.Name))
	}
	for i := 0; i < len(r.Objects) && len(index) > 0; i++ {
		filled, err := r.Objects[i].root.filled(func(written string) string { return r.StandIns[index[nameIn(written)]].Value })
		if err != nil {
			return fileError(r.Objects[i].File, err)
		}
		r.Objects[i].root = filled
	}
	return nil
}

func nameIn(written string) string { return strings.Trim(written, "${}<>") }

// nameLike is fit for an object's name and a label's value, and short enough to be part of one.
func nameLike(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name[:min(len(name), 24)]), func(r rune) bool { return strings.ContainsRune("_.-", r) })
	return cmp.Or(strings.Join(words, "-"), "x")
}

func (n *node) hasPlaceholder() bool {
	return (strings.ContainsAny(n.text, "$<") || strings.ContainsAny(n.key, "$<")) && placeholder.MatchString(n.key+" "+n.text)
}

func (n *node) eachWithPlaceholder(above []*node, visit func(n *node, above []*node)) {
	if n.isVerbatim() {
		return
	}
	if n.hasPlaceholder() {
		visit(n, above)
	}
	above = append(above, n)
	for i := range n.children {
		n.children[i].eachWithPlaceholder(above, visit)
	}
}

// suiting returns the value that a field needs its placeholder to have, or "" if a name will do.
func suiting(written string, n *node, above []*node) string {
	before, after, inValue := strings.Cut(n.text, written)
	if !inValue || len(above) == 0 {
		return ""
	}
	parent, grandparent := above[len(above)-1], above[max(len(above)-2, 0)]
	sample := cmp.Or(samples[n.key], labelSamples[n.key])
	switch {
	case before == "" && unit.MatchString(after), integerKey.MatchString(n.key):
		return "1"
	case n.key == "alias":
		return suitingAlias(before, after, above[0].stringAt("spec.amiFamily"))
	case n.key == "schedule" && n.text != written:
		return "1"
	case slices.Contains([]string{"limits", "requests", "kubeReserved", "systemReserved"}, parent.key):
		sample = "100"
		if strings.Contains(n.key, "memory") || strings.Contains(n.key, "storage") {
			sample = "100Gi"
		}
		// A container must fit a node, and a pool must have room for many.
		if grandparent.key == "resources" || strings.HasSuffix(parent.key, "Reserved") {
			sample = strings.Replace(sample, "100", "1", 1)
		}
	case n.key == "id" && idPrefixes[grandparent.key] != "":
		sample = idPrefixes[grandparent.key] + "00000000000000001"
	case parent.key == "values" && slices.Contains([]string{"Gt", "Gte", "Lt", "Lte"}, grandparent.stringAt("operator")):
		sample = "4"
	case parent.key == "values":
		sample = labelSamples[grandparent.stringAt("key")]
	}
	if rest, fits := strings.CutPrefix(sample, before); fits && after == "" {
		return rest
	}
	return ""
}

// suitingAlias fills some part of family@version. The family must agree with the class's own, if it names one.
func suitingAlias(before, after, amiFamily string) string {
	const date = "20250101"
	family := strings.ToLower(amiFamily)
	if family == "" || family == "custom" || placeholder.MatchString(amiFamily) {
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

// filled returns a copy with a value for each placeholder. It shares whatever has none.
func (n node) filled(valueOf func(written string) string) (node, error) {
	if n.isVerbatim() {
		return n, nil
	}
	copied := false
	for i := range n.children {
		child, err := n.children[i].filled(valueOf)
		if err != nil {
			return n, err
		}
		if child.standIn && !copied {
			n.children, n.standIn, copied = slices.Clone(n.children), true, true
		}
		if child.standIn {
			n.children[i] = child
		}
	}
	if n.hasPlaceholder() {
		n.key, n.text, n.standIn = placeholder.ReplaceAllStringFunc(n.key, valueOf), placeholder.ReplaceAllStringFunc(n.text, valueOf), true
		if number, err := strconv.Atoi(n.text); err == nil && integerKey.MatchString(n.key) {
			n.kind, n.text = literal, strconv.Itoa(number)
		}
	}
	if copied && n.kind == mapping && refuseRepeatedKeys(n.children) != nil {
		return n, errorAt(n.line, "stand-ins make two keys below this line the same; give the values with --set NAME=VALUE")
	}
	return n, nil
}
