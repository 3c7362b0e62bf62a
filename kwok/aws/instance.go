package aws

import "time"

// The states of an instance.
const (
	Running      = "running"
	ShuttingDown = "shutting-down"
	Terminated   = "terminated"
)

// Instance is a machine that has been launched, and may have ended since.
type Instance struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Zone   string `json:"zone"`
	Subnet string `json:"subnet"`
	State  string `json:"state"`
	// CapacityType is what it was launched as: on-demand, spot, capacity-block or reserved-capacity.
	CapacityType string `json:"capacityType"`
	// Reservation is the one in which it has a place, if any.
	Reservation    string    `json:"reservation,omitempty"`
	Image          Image     `json:"image"`
	SecurityGroups []string  `json:"securityGroups,omitempty"`
	Tags           Tags      `json:"tags,omitempty"`
	Launched       time.Time `json:"launched"`
	// Role is the one that its instance profile had at the launch, if the controller made that profile.
	Role string `json:"role,omitempty"`
	// Partition counts from 1, in a placement group that has partitions.
	Partition int `json:"partition,omitempty"`
	// Template is the launch template as it was at the launch.
	Template LaunchTemplate `json:"template,omitzero"`
}

// ProviderID is what links the instance to its Node and its claim. The Node's name is the instance's ID.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Stray is an instance that the controller did not launch. It joins the cluster with no labels but a kubelet's own.
type Stray struct {
	Type string `json:"type"`
	Zone string `json:"zone"`
	Tags Tags   `json:"tags,omitempty"`
	// Age backdates its launch.
	Age time.Duration `json:"age,omitempty"`
}

// NoticeKind is what EventBridge has to say about an instance.
type NoticeKind string

// The kinds of notice. [Running], [ShuttingDown] and [Terminated] are kinds too: like the last two here, they tell of a change to that state.
const (
	SpotInterruption        NoticeKind = "spot-interruption"
	RebalanceRecommendation NoticeKind = "rebalance-recommendation"
	ReservationInterruption NoticeKind = "reservation-interruption"
	ScheduledChange         NoticeKind = "scheduled-change"
	Stopping                NoticeKind = "stopping"
	Stopped                 NoticeKind = "stopped"
)

// Notice is a message for the interruption queue. The instance itself stays as it is.
type Notice struct {
	Kind     NoticeKind `json:"kind"`
	Instance string     `json:"instance"`
}
