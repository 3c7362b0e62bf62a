package placement

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// ec2Type is what the name of an instance type tells for certain. Only an account can say the rest, which is taken to be anything.
type ec2Type struct {
	labels scheduling.Requirements
	// most is more than a node has room for.
	most map[corev1.ResourceName]float64
}

var (
	// typeName captures the family, with its category, generation and attributes, and the size.
	typeName   = regexp.MustCompile(`^(([a-z]+)(?:-\d+tb)?(\d+)([a-z0-9-]*))\.(nano|micro|small|medium|large|\d*xlarge|metal(?:-\d+xl)?)$`)
	familyName = regexp.MustCompile(`^[a-z]+(?:-\d+tb)?\d+[a-z0-9-]*$`)

	knownTypes = sync.OnceValue(func() []*ec2Type {
		return lo.FilterMap(ec2types.InstanceType("").Values(), func(name ec2types.InstanceType, _ int) (*ec2Type, bool) { return typeNamed(string(name)) })
	})
	// gibPerCPU is the least and the most that a type of the category has.
	gibPerCPU = map[string][2]float64{"c": {1.8, 2.7}, "m": {3.7, 4}, "r": {7.5, 8}, "t": {0.25, 4}}
	newSizes  = []string{"medium", "large", "xlarge", "2xlarge", "4xlarge", "8xlarge", "12xlarge", "16xlarge", "24xlarge", "32xlarge", "48xlarge", "96xlarge", "metal"}
)

func isEC2(group string) bool { return group == AWS || group == AutoMode }

func typeNamed(name string) (*ec2Type, bool) {
	parts := typeName.FindStringSubmatch(name)
	if parts == nil {
		return nil, false
	}
	family, category, attributes, size := parts[1], parts[2], parts[4], parts[5]
	generation, _ := strconv.Atoi(parts[3]) // it is digits
	t := &ec2Type{most: map[corev1.ResourceName]float64{}, labels: scheduling.NewLabelRequirements(map[string]string{
		corev1.LabelInstanceTypeStable: name, awsv1.LabelInstanceFamily: family, awsv1.LabelInstanceCategory: category,
		awsv1.LabelInstanceGeneration: parts[3], awsv1.LabelInstanceSize: size,
	})}
	t.allow(corev1.LabelArchStable, "amd64", "arm64")
	t.allow(corev1.LabelOSStable, "linux", "windows")
	if category != "mac" {
		isArm := strings.HasPrefix(attributes, "g") || strings.Contains(attributes, "-gb") || family == "a1"
		t.allow(corev1.LabelArchStable, lo.Ternary(isArm, "arm64", "amd64"))
	}
	t.addDevices(family, category, size)
	// Older generations, and the types for HPC, do not follow the rule of four CPUs to an xlarge.
	multiple, isExtra := strings.CutSuffix(size, "xlarge")
	if strings.HasPrefix(size, "metal") || category == "hpc" || category == "u" || generation < 5 && category != "t" && family != "g4dn" || family == "t1" || family == "t2" {
		return t, true
	}
	cpus := lo.Ternary(size == "large" || category == "t", 2, 1)
	if n, _ := strconv.Atoi(multiple); isExtra { // a plain xlarge has none
		cpus = 4 * max(n, 1)
	}
	t.allow(awsv1.LabelInstanceCPU, strconv.Itoa(cpus))
	t.most[corev1.ResourceCPU] = float64(cpus)
	if gib, known := gibPerCPU[category]; known {
		least, most := int(gib[0]*1024)*cpus, int(gib[1]*1024)*cpus
		// A burstable type has two CPUs however little memory it has.
		if halvings := slices.Index([]string{"large", "medium", "small", "micro", "nano"}, size); category == "t" {
			most >>= max(halvings, 0)
		}
		t.labels.Add(scheduling.NewRequirement(awsv1.LabelInstanceMemory, corev1.NodeSelectorOpGt, strconv.Itoa(least-1)),
			scheduling.NewRequirement(awsv1.LabelInstanceMemory, corev1.NodeSelectorOpLt, strconv.Itoa(most+1)))
		t.most[corev1.ResourceMemory] = float64(most << 20)
	}
	return t, true
}

// allow with no value says that the type lacks the label.
func (t *ec2Type) allow(key string, values ...string) {
	t.labels.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpIn, values...))
}

func (t *ec2Type) addDevices(family, category, size string) {
	const many = 1 << 10
	gpus := 0.0
	switch {
	case slices.Contains([]string{"g4dn", "g5", "g6", "g6e"}, family):
		gpus = max(map[string]float64{"12xlarge": 4, "24xlarge": 4, "48xlarge": 8, "metal": 8}[size], 1)
	case slices.Contains([]string{"g", "gr", "p", "dl", "cg"}, category):
		gpus = many
	default:
		for _, key := range []string{awsv1.LabelInstanceGPUName, awsv1.LabelInstanceGPUManufacturer, awsv1.LabelInstanceGPUCount, awsv1.LabelInstanceGPUMemory} {
			t.allow(key)
		}
	}
	t.most[awsv1.ResourceNVIDIAGPU] = lo.Ternary(family == "g4ad", 0, gpus) + 1
	t.most[awsv1.ResourceAWSNeuron] = lo.Ternary[float64](category == "inf" || category == "trn", many, 1)
	t.most[awsv1.ResourceAWSNeuronCore] = t.most[awsv1.ResourceAWSNeuron]
}

// candidateTypes adds to the known types any that is named and looks right, since EC2 may have gained it.
func candidateTypes(wanted scheduling.Requirements) (types []*ec2Type) {
	named := func(key string) []string {
		return lo.Ternary(wanted.Get(key).Operator() == corev1.NodeSelectorOpIn, wanted.Get(key).Values(), nil)
	}
	names, families := named(corev1.LabelInstanceTypeStable), named(awsv1.LabelInstanceFamily)
	if len(names) > 0 {
		return lo.FilterMap(names, func(name string, _ int) (*ec2Type, bool) { return typeNamed(name) })
	}
	for _, category := range lo.CoalesceSliceOrEmpty(named(awsv1.LabelInstanceCategory), []string{"c", "m", "r", "g"}) {
		for _, generation := range []string{"8", "9", "10"} {
			if len(named(awsv1.LabelInstanceFamily)) == 0 && slices.Contains([]string{"c", "m", "r", "g", "p", "i", "x"}, category) {
				families = append(families, category+generation+"i", category+generation+"g")
			}
		}
	}
	for _, family := range families {
		if familyName.MatchString(family) && !isKnownFamily()[family] {
			types = append(types, lo.FilterMap(newSizes, func(size string, _ int) (*ec2Type, bool) { return typeNamed(family + "." + size) })...)
		}
	}
	return append(slices.Clip(knownTypes()), types...)
}

var isKnownFamily = sync.OnceValue(func() map[string]bool {
	return lo.SliceToMap(knownTypes(), func(t *ec2Type) (string, bool) { return t.labels[awsv1.LabelInstanceFamily].Any(), true })
})

func (t *ec2Type) meets(wanted []*scheduling.Requirement) bool {
	return !slices.ContainsFunc(wanted, func(r *scheduling.Requirement) bool {
		has, known := t.labels[r.Key]
		return known && conflict(has, r)
	})
}

// WhyNoType is empty if some instance type may meet the NodePool's own requirements.
func (p *Pool) WhyNoType() string { return p.whyNoType(nil, nil) }

var everyNodeHas = []string{corev1.LabelArchStable, corev1.LabelOSStable, corev1.LabelInstanceTypeStable, corev1.LabelTopologyZone, karpv1.CapacityTypeLabelKey}

func (p *Pool) whyNoType(demand Demand, requests corev1.ResourceList) string {
	wanted := scheduling.NewRequirements()
	for _, r := range slices.Concat(p.offers.Values(), demand) {
		// Auto Mode has the provider's labels under another name.
		if name, renamed := strings.CutPrefix(r.Key, AutoMode+"/"); renamed && p.Provider == AutoMode {
			r = new(*r)
			r.Key = AWS + "/" + name
		} else if p.Provider != AWS && strings.HasPrefix(r.Key, AWS) {
			continue
		}
		if !IsCustom(r.Key) && r.Key != karpv1.NodePoolLabelKey && r.Key != awsv1.LabelNodeClass {
			wanted.Add(r)
		}
	}
	if key, none := lo.Find(everyNodeHas, func(key string) bool { return wanted.Get(key).Len() == 0 }); none {
		return "allows no value of " + key
	}
	if !isEC2(p.Provider) {
		return ""
	}
	types := typesMeeting(wanted)
	if len(types) == 0 {
		return "has no instance type with " + strings.ReplaceAll(narrowest(wanted), AWS, lo.Ternary(p.Provider == AWS, AWS, AutoMode))
	}
	for _, name := range []corev1.ResourceName{awsv1.ResourceNVIDIAGPU, awsv1.ResourceAWSNeuron, awsv1.ResourceAWSNeuronCore, corev1.ResourceCPU, corev1.ResourceMemory} {
		request, requested := requests[name]
		if !requested {
			continue
		}
		amount := request.AsApproximateFloat64()
		if types = lo.Filter(types, func(t *ec2Type, _ int) bool { return t.most[name] == 0 || amount < t.most[name] }); len(types) == 0 {
			return fmt.Sprintf("allows no instance type with room for %s of %s", &request, name)
		}
	}
	return ""
}

// meeting remembers the types of each set of requirements, since NodePools tend to share them.
var meeting sync.Map

func typesMeeting(wanted scheduling.Requirements) []*ec2Type {
	requirements := wanted.Values()
	key := strings.Join(slices.Sorted(slices.Values(lo.Map(requirements, func(r *scheduling.Requirement, _ int) string {
		return fmt.Sprint(r, slices.Sorted(slices.Values(r.Values())))
	}))), ",")
	if known, found := meeting.Load(key); found {
		return known.([]*ec2Type)
	}
	types := lo.Filter(candidateTypes(wanted), func(t *ec2Type, _ int) bool { return t.meets(requirements) })
	meeting.Store(key, types)
	return types
}

// narrowest drops every requirement without which there is still no type.
func narrowest(wanted scheduling.Requirements) string {
	for _, key := range slices.Sorted(slices.Values(lo.Keys(wanted))) {
		if fewer := lo.OmitByKeys(wanted, []string{key}); len(typesMeeting(fewer)) == 0 {
			wanted = fewer
		}
	}
	return wanted.String()
}

// UnknownValues returns those of a requirement that no node can have, if it is on a label whose values are known.
func (p *Pool) UnknownValues(key string, values []string) []string {
	return lo.Filter(values, func(value string, _ int) bool {
		switch key {
		case karpv1.CapacityTypeLabelKey:
			return !slices.Contains([]string{"spot", "on-demand", "reserved"}, value)
		case corev1.LabelArchStable:
			return isEC2(p.Provider) && value != "amd64" && value != "arm64"
		case corev1.LabelInstanceTypeStable:
			return isEC2(p.Provider) && !typeName.MatchString(value)
		case p.Provider + "/instance-family":
			return isEC2(p.Provider) && !familyName.MatchString(value)
		case p.Provider + "/instance-size":
			return isEC2(p.Provider) && !typeName.MatchString("m5."+value)
		case p.Provider + "/instance-category":
			return isEC2(p.Provider) && strings.Trim(value, "abcdefghijklmnopqrstuvwxyz") != ""
		}
		return false
	})
}

// OwnLabelFor returns the NodePool's provider's name for a label of instance types that is another provider's, and otherwise "".
func (p *Pool) OwnLabelFor(key string) string {
	domain, name, _ := strings.Cut(key, "/")
	switch {
	case domain == p.Provider || !isEC2(domain) || !strings.HasPrefix(name, "instance-"):
	case isEC2(p.Provider):
		return p.Provider + "/" + name
	case p.Provider == AKS:
		return "one of the labels " + AKS + "/sku-*"
	}
	return ""
}

// MayHaveGPUs reports whether the NodePool allows some type with NVIDIA's.
func (p *Pool) MayHaveGPUs() bool {
	return p.whyNoType(nil, corev1.ResourceList{awsv1.ResourceNVIDIAGPU: *resource.NewQuantity(1, resource.DecimalSI)}) == ""
}
