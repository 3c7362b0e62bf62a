// Package explore makes random clusters and random things happen to them, and judges the outcome by the invariants and by whether it settles.
package explore

import (
	"strconv"
	"strings"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/text"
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
