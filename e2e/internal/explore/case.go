// Package explore makes random clusters and random things happen to them, and judges the outcome by the invariants and by whether it settles.
package explore

import (
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/fixtures"
)

// schemaVersion is that of a saved case. Fields and verbs may be added without raising it.
const schemaVersion = 1

// Case is a cluster, and what is done to it.
type Case struct {
	SchemaVersion int `json:"schemaVersion"`
	// Seed made the case, or the one that it was shrunk from. It also decides which requests an outage fails.
	Seed uint64 `json:"seed"`
	// Reserved is the number of places in the cloud's one reservation.
	Reserved  int        `json:"reserved,omitempty"`
	Pools     []Pool     `json:"pools"`
	Workloads []Workload `json:"workloads"`
	Actions   []Action   `json:"actions"`
}

// Pool is a NodePool. A duration of 0 means that it has none.
type Pool struct {
	Name          string   `json:"name"`
	InstanceTypes []string `json:"instanceTypes"`
	CapacityTypes []string `json:"capacityTypes"`
	Budgets       []Budget `json:"budgets"`
	// Policy is empty for a NodePool that is not consolidated.
	Policy                  karpv1.ConsolidationPolicy `json:"policy,omitempty"`
	ConsolidateAfterSeconds int                        `json:"consolidateAfterSeconds,omitempty"`
	ExpireAfterSeconds      int                        `json:"expireAfterSeconds,omitempty"`
	GraceSeconds            int                        `json:"graceSeconds,omitempty"`
}

// Budget is for one reason, or for all.
type Budget struct {
	Nodes  string                  `json:"nodes"`
	Reason karpv1.DisruptionReason `json:"reason,omitempty"`
}

// Workload is a Deployment, with a PDB if it has MinAvailable or MaxUnavailable.
type Workload struct {
	Name string `json:"name"`
	// Pool is empty if any will do.
	Pool              string `json:"pool,omitempty"`
	Replicas          int    `json:"replicas"`
	MilliCPU          int    `json:"milliCPU"`
	OnePerNode        bool   `json:"onePerNode,omitempty"`
	GraceSeconds      int    `json:"graceSeconds"`
	ReadyAfterSeconds int    `json:"readyAfterSeconds,omitempty"`
	MinAvailable      string `json:"minAvailable,omitempty"`
	MaxUnavailable    string `json:"maxUnavailable,omitempty"`
}

func (w Workload) hasPDB() bool { return w.MinAvailable != "" || w.MaxUnavailable != "" }

// Action is one thing that is done, after a pause.
type Action struct {
	AfterSeconds int  `json:"afterSeconds"`
	Do           Verb `json:"do"`
	// Target and Number mean what the verb says.
	Target string `json:"target,omitempty"`
	Number int    `json:"number,omitempty"`
}

func (a Action) String() string {
	return strings.NewReplacer("{target}", a.Target, "{number}", strconv.Itoa(a.Number)).Replace(verbs[a.Do].description)
}

// Size counts the case's parts, in words.
func (c Case) Size() string {
	return strings.Join([]string{text.Counted(len(c.Pools), "NodePool"), text.Counted(len(c.Workloads), "workload"), text.Counted(len(c.Actions), "action")}, ", ")
}

// IsLighterThan orders cases by how much there is to read in them.
func (c Case) IsLighterThan(other Case) bool { return c.weight() < other.weight() }

func (c Case) weight() int {
	weight := 20*(len(c.Pools)+len(c.Workloads)+len(c.Actions)) + c.Reserved
	for _, pool := range c.Pools {
		weight += len(pool.Budgets) + lo.Count([]bool{pool.Policy != "", pool.ExpireAfterSeconds > 0, pool.GraceSeconds > 0}, true)
	}
	for _, workload := range c.Workloads {
		weight += workload.Replicas + lo.Ternary(workload.hasPDB(), 5, 0)
	}
	return weight
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

func (p Pool) object(class *karpv1.NodeClassReference) *karpv1.NodePool {
	options := []fixtures.PoolOption{fixtures.InstanceTypes(p.InstanceTypes...), fixtures.CapacityTypes(p.CapacityTypes...), fixtures.NeverConsolidate()}
	for _, budget := range p.Budgets {
		options = append(options, fixtures.Budget(budget.Nodes, lo.Compact([]karpv1.DisruptionReason{budget.Reason})...))
	}
	if p.Policy != "" {
		options = append(options, fixtures.ConsolidationPolicy(p.Policy), fixtures.ConsolidateAfter(seconds(p.ConsolidateAfterSeconds)))
	}
	if p.ExpireAfterSeconds > 0 {
		options = append(options, fixtures.ExpireAfter(seconds(p.ExpireAfterSeconds)))
	}
	if p.GraceSeconds > 0 {
		options = append(options, fixtures.TerminationGracePeriod(seconds(p.GraceSeconds)))
	}
	pool := fixtures.NodePool(p.Name, options...)
	pool.Spec.Template.Spec.NodeClassRef = class
	return pool
}

// objects returns the Deployment, after any PDB.
func (w Workload) objects() []client.Object {
	options := []fixtures.PodOption{fixtures.CPU(strconv.Itoa(w.MilliCPU) + "m"), fixtures.GracePeriod(seconds(w.GraceSeconds))}
	if w.Pool != "" {
		options = append(options, fixtures.Selecting(karpv1.NodePoolLabelKey, w.Pool))
	}
	if w.OnePerNode {
		options = append(options, fixtures.OnePerNode())
	}
	if w.ReadyAfterSeconds > 0 {
		options = append(options, fixtures.ReadyAfter(seconds(w.ReadyAfterSeconds)))
	}
	deployment := fixtures.Replicated(w.Name, int32(w.Replicas), options...)
	switch {
	case w.MinAvailable != "":
		return []client.Object{fixtures.PDB(deployment, fixtures.MinAvailable(w.MinAvailable)), deployment}
	case w.MaxUnavailable != "":
		return []client.Object{fixtures.PDB(deployment, fixtures.MaxUnavailable(w.MaxUnavailable)), deployment}
	}
	return []client.Object{deployment}
}
