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

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// The most that a saved case may ask for, which is far more than a random one does.
const (
	maxParts    = 100
	maxNumber   = 600
	maxMilliCPU = 1500
)

var (
	validName         = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)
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

func (c Case) validate() error {
	var f fieldErrors
	f.inRange("reserved", c.Reserved, 0, maxNumber)
	f.inRange("the number of NodePools", len(c.Pools), 1, maxParts)
	f.inRange("the number of workloads", len(c.Workloads), 1, maxParts)
	f.inRange("the number of actions", len(c.Actions), 0, maxParts)
	if len(f) > 0 {
		return errors.Join(f...)
	}
	names := slices.Concat(c.targets(atPool), c.targets(atWorkload))
	for i, name := range names {
		f.require(validName.MatchString(name), fmt.Errorf("the name %q is not up to 32 lower-case letters, digits and dashes", name))
		f.require(!slices.Contains(names[:i], name), fmt.Errorf("the name %q is used twice", name))
	}
	for i, pool := range c.Pools {
		pool.validate(&f, fmt.Sprintf("pools.%d.", i))
	}
	for i, workload := range c.Workloads {
		workload.validate(&f, fmt.Sprintf("workloads.%d.", i), c.targets(atPool))
	}
	seconds := 0
	for i, action := range c.Actions {
		at := fmt.Sprintf("actions.%d.", i)
		f.oneOf(at+"do", slices.Sorted(maps.Keys(verbs)), action.Do)
		if verbs[action.Do].act != nil {
			f.oneOf(at+"target", c.targets(verbs[action.Do].aim), action.Target)
		}
		f.inRange(at+"afterSeconds", action.AfterSeconds, 0, maxNumber)
		f.inRange(at+"number", action.Number, lo.Ternary(action.Do == expire, 1, 0), maxParts)
		seconds += action.AfterSeconds + lo.Ternary(action.Do == kill, action.Number, 0)
	}
	f.inRange("the seconds that the actions take", seconds, 0, maxNumber)
	return errors.Join(f...)
}

func (p Pool) validate(f *fieldErrors, at string) {
	f.require(len(p.InstanceTypes) > 0, fmt.Errorf("%sinstanceTypes is empty", at))
	f.oneOf(at+"instanceTypes", instanceTypes, p.InstanceTypes...)
	f.require(slices.Contains(p.CapacityTypes, karpv1.CapacityTypeOnDemand), fmt.Errorf("%scapacityTypes lacks on-demand, without which its pods may never run", at))
	f.oneOf(at+"capacityTypes", capacityTypes, p.CapacityTypes...)
	f.oneOf(at+"policy", policies, p.Policy)
	f.inRange(at+"consolidateAfterSeconds", p.ConsolidateAfterSeconds, 0, maxNumber)
	f.inRange(at+"expireAfterSeconds", p.ExpireAfterSeconds, 0, maxNumber)
	f.inRange(at+"graceSeconds", p.GraceSeconds, 0, maxNumber)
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
	f.intOrPercent(at+"minAvailable", cmp.Or(w.MinAvailable, "0"))
	f.intOrPercent(at+"maxUnavailable", cmp.Or(w.MaxUnavailable, "0"))
}
