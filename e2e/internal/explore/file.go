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
	validName  = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$`)
	validShare = regexp.MustCompile(`^(\d{1,3}|(100|\d{1,2})%)$`)
)

// JSON is the case as it is saved.
func (c Case) JSON() []byte {
	content, _ := json.MarshalIndent(c, "", "  ") // it has only strings, numbers and lists
	return append(content, '\n')
}

// Load reads a case that was saved, and perhaps edited since.
func Load(path string) (Case, error) {
	c, err := text.ReadJSON[Case](path)
	if err != nil {
		return c, err
	}
	if c.SchemaVersion != schemaVersion {
		return c, fmt.Errorf("%s is not a case, or is from a newer plumbline: it lacks schemaVersion %d", path, schemaVersion)
	}
	// A misspelt field would silently make it another case.
	content, err := text.ReadJSON[json.RawMessage](path)
	if err == nil {
		err = jsonv2.Unmarshal(content, new(Case), jsonv2.RejectUnknownMembers(true))
	}
	if err = cmp.Or(err, c.validate()); err != nil {
		return c, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// faults collects what is wrong with a case.
type faults []error

func (f *faults) unless(sound bool, fault error) {
	if !sound {
		*f = append(*f, fault)
	}
}

func (f *faults) within(field string, value, least, most int) {
	f.unless(least <= value && value <= most, fmt.Errorf("%s is %d; valid choices: %d to %d", field, value, least, most))
}

func (f *faults) among[T ~string](field string, choices []T, values ...T) {
	for _, value := range values {
		f.unless(slices.Contains(choices, value), fmt.Errorf("%s has %q; valid choices: %q", field, value, choices))
	}
}

func (f *faults) share(field, value string) {
	f.unless(validShare.MatchString(value), fmt.Errorf("%s is %q, which is neither a number nor a percentage", field, value))
}

func (c Case) validate() error {
	var f faults
	f.within("reserved", c.Reserved, 0, maxNumber)
	f.within("the number of pools", len(c.Pools), 1, maxParts)
	f.within("the number of workloads", len(c.Workloads), 1, maxParts)
	f.within("the number of actions", len(c.Actions), 0, maxParts)
	if len(f) > 0 {
		return errors.Join(f...)
	}
	names := slices.Concat(c.targets(atPool), c.targets(atWorkload))
	for i, name := range names {
		f.unless(validName.MatchString(name), fmt.Errorf("the name %q is not up to 32 lower-case letters, digits and dashes", name))
		f.unless(!slices.Contains(names[:i], name), fmt.Errorf("the name %q is used twice", name))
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
		f.among(at+"do", slices.Sorted(maps.Keys(verbs)), action.Do)
		if verbs[action.Do].act != nil {
			f.among(at+"target", c.targets(verbs[action.Do].aim), action.Target)
		}
		f.within(at+"afterSeconds", action.AfterSeconds, 0, maxNumber)
		f.within(at+"number", action.Number, lo.Ternary(action.Do == expire, 1, 0), maxParts)
		seconds += action.AfterSeconds + lo.Ternary(action.Do == kill, action.Number, 0)
	}
	f.within("the seconds that the actions take", seconds, 0, maxNumber)
	return errors.Join(f...)
}

func (p Pool) validate(f *faults, at string) {
	f.unless(len(p.InstanceTypes) > 0, fmt.Errorf("%sinstanceTypes is empty", at))
	f.among(at+"instanceTypes", instanceTypes, p.InstanceTypes...)
	f.unless(slices.Contains(p.CapacityTypes, karpv1.CapacityTypeOnDemand), fmt.Errorf("%scapacityTypes lacks on-demand, without which its pods may never run", at))
	f.among(at+"capacityTypes", capacityTypes, p.CapacityTypes...)
	f.among(at+"policy", policies, p.Policy)
	f.within(at+"consolidateAfterSeconds", p.ConsolidateAfterSeconds, 0, maxNumber)
	f.within(at+"expireAfterSeconds", p.ExpireAfterSeconds, 0, maxNumber)
	f.within(at+"graceSeconds", p.GraceSeconds, 0, maxNumber)
	for _, budget := range p.Budgets {
		f.share(at+"budgets.nodes", budget.Nodes)
		f.among(at+"budgets.reason", append(slices.Clone(reasons), ""), budget.Reason)
	}
}

func (w Workload) validate(f *faults, at string, pools []string) {
	f.among(at+"pool", append(pools, ""), w.Pool)
	f.within(at+"replicas", w.Replicas, 0, maxParts)
	f.within(at+"milliCPU", w.MilliCPU, 1, maxMilliCPU)
	// A pod that took longer would pass for a cluster that is stuck.
	f.within(at+"graceSeconds", w.GraceSeconds, 0, int(stuckAfter.Seconds()/2))
	f.within(at+"readyAfterSeconds", w.ReadyAfterSeconds, 0, int(stuckAfter.Seconds()/2))
	f.unless(w.MinAvailable == "" || w.MaxUnavailable == "", fmt.Errorf("%sminAvailable and maxUnavailable are both set", at))
	f.share(at+"minAvailable", cmp.Or(w.MinAvailable, "0"))
	f.share(at+"maxUnavailable", cmp.Or(w.MaxUnavailable, "0"))
}
