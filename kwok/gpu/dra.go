package gpu

// Driver is the name of the simulated DRA driver, and the domain of its devices' attributes and capacities.
const Driver = "gpu.example.com"

// Sharing is how the DRA driver offers each GPU.
type Sharing string

const (
	// Whole offers it as one device, for one claim.
	Whole Sharing = "whole"
	// Shared offers it as one device whose [Memory] several claims take parts of, in steps of 2Gi.
	Shared Sharing = "shared"
	// Partitioned offers it whole, and as two halves. The attribute [Profile] says which, and the halves exclude the whole.
	Partitioned Sharing = "partitioned"
)

// Sharings lists them.
func Sharings() []Sharing { return []Sharing{Whole, Shared, Partitioned} }

// The attributes and the capacity of a device.
const (
	// Model is "small" on the types with up to 2 GPUs, and "large" on the others.
	Model = "model"
	// Index counts a node's GPUs from 0.
	Index = "index"
	// Profile is "whole" or "half".
	Profile = "profile"
	// Bridge is the same for the GPUs 0 and 1, for 2 and 3, and so on. Its value is known only once the node runs.
	Bridge = "bridge"
	// Memory is 16Gi on a small model, and 80Gi on a large one.
	Memory = "memory"
)
