// Package explore makes random clusters and random things happen to them, and judges the outcome by the invariants and by whether it settles.
package explore

import (
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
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
	Daemons   []Daemon   `json:"daemons,omitempty"`
	Overlays  []Overlay  `json:"overlays,omitempty"`
	// Repair turns that gate on.
	Repair  bool     `json:"repair,omitempty"`
	Actions []Action `json:"actions"`
	// KillAfterWrite has Karpenter die just after that many writes, and start again.
	KillAfterWrite int `json:"killAfterWrite,omitempty"`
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
	// Requirements come on top of the instance and capacity types.
	Requirements []karpv1.NodeSelectorRequirementWithMinValues `json:"requirements,omitempty"`
	Weight       int                                           `json:"weight,omitempty"`
	LimitCPU     int                                           `json:"limitCPU,omitempty"`
	LimitNodes   int                                           `json:"limitNodes,omitempty"`
	// Replicas makes the NodePool static, which has no weight and no limit of CPUs.
	Replicas int  `json:"replicas,omitempty"`
	Tainted  bool `json:"tainted,omitempty"`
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
	// Requires and Prefers are each one term of a node affinity.
	Requires  []corev1.NodeSelectorRequirement `json:"requires,omitempty"`
	Prefers   []corev1.NodeSelectorRequirement `json:"prefers,omitempty"`
	Tolerates bool                             `json:"tolerates,omitempty"`
	// Spread is a node label, and Beside a workload whose zones the pods must share.
	Spread   string `json:"spread,omitempty"`
	Beside   string `json:"beside,omitempty"`
	HostPort int    `json:"hostPort,omitempty"`
	// VolumeZone is where the volume is that the pods share.
	VolumeZone string `json:"volumeZone,omitempty"`
	// Each pod asks for so many GPUs from the device plugin, and so many Devices through DRA.
	GPUs    int `json:"gpus,omitempty"`
	Devices int `json:"devices,omitempty"`
	// Buffer is the size of a CapacityBuffer of such pods.
	Buffer int `json:"buffer,omitempty"`
}

// Daemon is a DaemonSet that tolerates every NodePool's taint.
type Daemon struct {
	Name     string                           `json:"name"`
	MilliCPU int                              `json:"milliCPU"`
	HostPort int                              `json:"hostPort,omitempty"`
	Requires []corev1.NodeSelectorRequirement `json:"requires,omitempty"`
}

// Overlay is a NodeOverlay that changes the price of one instance type.
type Overlay struct {
	InstanceType    string `json:"instanceType"`
	PriceAdjustment string `json:"priceAdjustment"`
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
	return len(c.JSON()) + lo.SumBy(c.Workloads, func(w Workload) int { return 2 * w.Replicas })
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
