package aws

import (
	"fmt"
	"strings"
	"time"
)

// Call is one request to the simulator, and how it was answered.
type Call struct {
	// Time is when it was answered.
	Time time.Time `json:"time"`
	// Service is in lower case, as in ec2, and Action as AWS spells it.
	Service string `json:"service"`
	Action  string `json:"action"`
	DryRun  bool   `json:"dryRun,omitempty"`
	// Error is the code with which it was refused. A dry run that would have succeeded has DryRunOperation.
	Error string `json:"error,omitempty"`
	// Unsupported says what the simulator does not implement. No verdict can rest on a history that has such a call.
	Unsupported string `json:"unsupported,omitempty"`
	// Resources are the ids or names that it was about: those asked for, launched, or, for a message, its instance.
	Resources []string `json:"resources,omitempty"`
	// Filters are a description's, each as name=value,value.
	Filters []string `json:"filters,omitempty"`
	// Fleet is CreateFleet's, and Template is CreateLaunchTemplate's. A dry run has neither.
	Fleet    *Fleet          `json:"fleet,omitempty"`
	Template *LaunchTemplate `json:"template,omitempty"`
}

// Name is the service and the action, as an IAM policy writes them.
func (c Call) Name() string { return c.Service + ":" + c.Action }

// Unimplemented returns an error if the simulator does not implement the call.
func (c Call) Unimplemented() error {
	if c.Unsupported == "" {
		return nil
	}
	return fmt.Errorf("the simulated AWS does not implement %s: %s", c.Name(), c.Unsupported)
}

func (c Call) String() string {
	words := []string{c.Name()}
	if c.DryRun {
		words = append(words, "(dry run)")
	}
	if f := c.Fleet; f != nil {
		words = append(words, fmt.Sprintf("for %d %s of %d offerings", f.Count, f.CapacityType, len(f.Overrides)))
		words = append(words, f.Errors...)
	}
	words = append(words, c.Resources...)
	if c.Error != "" {
		words = append(words, "->", c.Error)
	}
	if c.Unsupported != "" {
		words = append(words, "("+c.Unsupported+")")
	}
	return strings.Join(words, " ")
}

// Fleet is what CreateFleet was asked for. The instances that it launched are the call's Resources.
type Fleet struct {
	// Type is instant, the only one that the simulator implements.
	Type string `json:"type"`
	// CapacityType is on-demand, spot, capacity-block or, for an interruptible reservation, reserved-capacity. A launch into an ordinary reservation is on-demand.
	CapacityType string     `json:"capacityType"`
	Strategy     string     `json:"strategy,omitempty"`
	Count        int        `json:"count"`
	Overrides    []Override `json:"overrides"`
	// Errors are the codes of the overrides that failed, each once.
	Errors []string `json:"errors,omitempty"`
}

// Override is one offering that a fleet may launch.
type Override struct {
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
}

// LaunchTemplate is what a template says of its instances.
type LaunchTemplate struct {
	Name string `json:"name"`
	Tags Tags   `json:"tags,omitempty"`
	// UserData is decoded from base64.
	UserData        string   `json:"userData,omitempty"`
	Image           string   `json:"image,omitempty"`
	SecurityGroups  []string `json:"securityGroups,omitempty"`
	InstanceProfile string   `json:"instanceProfile,omitempty"`
	// EFAs counts the network interfaces of the type efa.
	EFAs int `json:"efas,omitempty"`
	// PlacementGroup is an id. Without a Partition, EC2 chooses one.
	PlacementGroup string `json:"placementGroup,omitempty"`
	Partition      int    `json:"partition,omitempty"`
	// VolumesGiB has the size of each volume, by its device name.
	VolumesGiB map[string]int `json:"volumesGiB,omitempty"`
	// ReservationPreference is capacity-reservations-only, with a Reservation, or none, or empty if the template does not say.
	ReservationPreference string `json:"reservationPreference,omitempty"`
	Reservation           string `json:"reservation,omitempty"`
}
