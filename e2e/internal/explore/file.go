package explore

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// The most that a saved case may ask for, which is far more than a random one does.
const (
	maxParts    = 100
	maxNumber   = 600
	maxMilliCPU = 1500
	maxSeconds  = 3600
	maxWrites   = 100_000
	maxDevices  = 8
	maxPort     = 65535
)

var (
	validName         = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)
	validAdjustment   = regexp.MustCompile(`^(\+\d+(\.\d+)?%?|-\d+(\.\d+)?|-(100|\d{1,2})%)$`)
	validIntOrPercent = regexp.MustCompile(`^(\d{1,3}|(100|\d{1,2})%)$`)
)

// JSON is the case as it is saved.
func (c Case) JSON() []byte {
	content, _ := json.MarshalIndent(c, "", "  ") // it has only strings, numbers and lists
	return append(content, '\n')
}

// Load reads a case that was saved, and perhaps edited since.
func Load(path string) (Case, error) {
	content, err := text.ReadFile(path)
	if err != nil {
		return Case{}, err
	}
	// A misspelt field would silently make it another case.
	c, err := text.ParseJSON[Case](content, jsonv2.RejectUnknownMembers(true))
	// A newer version explains its unknown fields.
	if c.SchemaVersion > schemaVersion || err == nil && c.SchemaVersion != schemaVersion {
		return c, fmt.Errorf("%s is not a case, or is from a newer plumbline: it lacks schemaVersion %d", path, schemaVersion)
	}
	if err == nil {
		err = c.validate()
	}
	if err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// fieldErrors collects what is wrong with a case.
type fieldErrors []error

func (f *fieldErrors) require(ok bool, err error) {
	if !ok {
		*f = append(*f, err)
	}
}

func (f *fieldErrors) inRange(field string, value, low, high int) {
	f.require(low <= value && value <= high, fmt.Errorf("%s is %d; valid choices: %d to %d", field, value, low, high))
}

func (f *fieldErrors) oneOf[T ~string](field string, choices []T, values ...T) {
	for _, value := range values {
		f.require(slices.Contains(choices, value), fmt.Errorf("%s has %q; valid choices: %q", field, value, choices))
	}
}

func (f *fieldErrors) intOrPercent(field, value string) {
	f.require(validIntOrPercent.MatchString(value), fmt.Errorf("%s is %q, which is neither a number nor a percentage", field, value))
}

func (f *fieldErrors) terms(field string, requirements []corev1.NodeSelectorRequirement) {
	for _, r := range requirements {
		f.requirement(field, podOperators, r)
	}
}

// requirement checks the form that every release's API server insists on.
func (f *fieldErrors) requirement(field string, operators []corev1.NodeSelectorOperator, r corev1.NodeSelectorRequirement) {
	f.oneOf(field+".operator", operators, r.Operator)
	f.require(len(validation.IsQualifiedName(r.Key)) == 0, fmt.Errorf("%s has the key %q, which is no label", field, r.Key))
	switch r.Operator { //nolint:exhaustive // The bounds include Karpenter's own operators.
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		f.require(len(r.Values) == 0, fmt.Errorf("%s has values for %s", field, r.Operator))
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		f.require(len(r.Values) > 0, fmt.Errorf("%s has no values for %s", field, r.Operator))
	default:
		_, err := strconv.ParseUint(strings.Join(r.Values, " "), 10, 63)
		f.require(err == nil, fmt.Errorf("%s has %q for %s, which takes one whole number", field, r.Values, r.Operator))
	}
}

func (c Case) validate() error {
	var f fieldErrors
	f.inRange("reserved", c.Reserved, 0, maxNumber)
	f.inRange("the number of NodePools", len(c.Pools), 1, maxParts)
	f.inRange("the number of workloads", len(c.Workloads), 1, maxParts)
	f.inRange("the number of actions", len(c.Actions), 0, maxParts)
	if len(f) > 0 {
		return errors.Join(f...)
	}
	f.inRange("killAfterWrite", c.KillAfterWrite, 0, maxWrites)
	names := slices.Concat(c.targets(atPool), c.targets(atWorkload), lo.Map(c.Daemons, func(d Daemon, _ int) string { return d.Name }))
	for i, name := range names {
		f.require(validName.MatchString(name), fmt.Errorf("the name %q is not up to 32 lower-case letters, digits and dashes", name))
		f.require(!slices.Contains(names[:i], name), fmt.Errorf("the name %q is used twice", name))
	}
	for i, pool := range c.Pools {
		pool.validate(&f, fmt.Sprintf("pools.%d.", i))
	}
	for i, workload := range c.Workloads {
		workload.validate(&f, fmt.Sprintf("workloads.%d.", i), c.targets(atPool))
		f.oneOf(fmt.Sprintf("workloads.%d.beside", i), append(c.targets(atWorkload), ""), workload.Beside)
	}
	for i, daemon := range c.Daemons {
		at := fmt.Sprintf("daemons.%d.", i)
		f.inRange(at+"milliCPU", daemon.MilliCPU, 1, maxMilliCPU)
		f.inRange(at+"hostPort", daemon.HostPort, 0, maxPort)
		f.terms(at+"requires", daemon.Requires)
	}
	for i, overlay := range c.Overlays {
		at := fmt.Sprintf("overlays.%d.", i)
		f.oneOf(at+"instanceType", slices.Concat(instanceTypes, gpuTypes), overlay.InstanceType)
		f.require(validAdjustment.MatchString(overlay.PriceAdjustment), fmt.Errorf("%spriceAdjustment is %q, which is not like +10 or -60%%", at, overlay.PriceAdjustment))
	}
	seconds := 0
	for i, action := range c.Actions {
		at := fmt.Sprintf("actions.%d.", i)
		f.oneOf(at+"do", slices.Sorted(maps.Keys(verbs)), action.Do)
		if verbs[action.Do].act != nil {
			f.oneOf(at+"target", c.targets(verbs[action.Do].aim), action.Target)
		}
		f.inRange(at+"afterSeconds", action.AfterSeconds, 0, maxSeconds)
		f.inRange(at+"number", action.Number, lo.Ternary(action.Do == expire, 1, 0), maxParts)
		seconds += action.AfterSeconds + lo.Ternary(action.Do == kill, action.Number, 0)
	}
	f.inRange("the seconds that the actions take", seconds, 0, maxSeconds)
	return errors.Join(f...)
}

func (p Pool) validate(f *fieldErrors, at string) {
	f.require(len(p.InstanceTypes) > 0, fmt.Errorf("%sinstanceTypes is empty", at))
	f.oneOf(at+"instanceTypes", slices.Concat(instanceTypes, gpuTypes), p.InstanceTypes...)
	f.require(slices.Contains(p.CapacityTypes, karpv1.CapacityTypeOnDemand), fmt.Errorf("%scapacityTypes lacks on-demand, without which its pods may never run", at))
	f.oneOf(at+"capacityTypes", capacityTypes, p.CapacityTypes...)
	f.oneOf(at+"policy", policies, p.Policy)
	f.inRange(at+"consolidateAfterSeconds", p.ConsolidateAfterSeconds, 0, maxNumber)
	f.inRange(at+"expireAfterSeconds", p.ExpireAfterSeconds, 0, maxNumber)
	f.inRange(at+"graceSeconds", p.GraceSeconds, 0, maxNumber)
	f.inRange(at+"weight", p.Weight, 0, maxParts)
	f.inRange(at+"limitCPU", p.LimitCPU, 0, maxNumber)
	f.inRange(at+"limitNodes", p.LimitNodes, 0, maxParts)
	f.inRange(at+"replicas", p.Replicas, 0, maxParts)
	for _, r := range p.Requirements {
		f.requirement(at+"requirements", poolOperators, corev1.NodeSelectorRequirement{Key: r.Key, Operator: r.Operator, Values: r.Values})
	}
	for _, budget := range p.Budgets {
		f.intOrPercent(at+"budgets.nodes", budget.Nodes)
		f.oneOf(at+"budgets.reason", append(slices.Clone(reasons), ""), budget.Reason)
	}
}

func (w Workload) validate(f *fieldErrors, at string, pools []string) {
	f.oneOf(at+"pool", append(pools, ""), w.Pool)
	f.inRange(at+"replicas", w.Replicas, 0, maxParts)
	f.inRange(at+"milliCPU", w.MilliCPU, 1, maxMilliCPU)
	// A pod that took longer would pass for a cluster that is stuck.
	f.inRange(at+"graceSeconds", w.GraceSeconds, 0, int(stuckAfter.Seconds()/2))
	f.inRange(at+"readyAfterSeconds", w.ReadyAfterSeconds, 0, int(stuckAfter.Seconds()/2))
	f.require(w.MinAvailable == "" || w.MaxUnavailable == "", fmt.Errorf("%sminAvailable and maxUnavailable are both set", at))
	f.terms(at+"requires", w.Requires)
	f.terms(at+"prefers", w.Prefers)
	f.oneOf(at+"spread", []string{"", corev1.LabelTopologyZone, corev1.LabelHostname, karpv1.CapacityTypeLabelKey}, w.Spread)
	f.oneOf(at+"volumeZone", append(slices.Clone(zones), ""), w.VolumeZone)
	f.inRange(at+"hostPort", w.HostPort, 0, maxPort)
	f.inRange(at+"gpus", w.GPUs, 0, maxDevices)
	f.inRange(at+"devices", w.Devices, 0, maxDevices)
	f.inRange(at+"buffer", w.Buffer, 0, maxParts)
	f.intOrPercent(at+"minAvailable", cmp.Or(w.MinAvailable, "0"))
	f.intOrPercent(at+"maxUnavailable", cmp.Or(w.MaxUnavailable, "0"))
}
