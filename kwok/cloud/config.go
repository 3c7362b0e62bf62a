// Package cloud is the vocabulary shared by specs and the simulated cloud:
// how the cloud is steered, and how it accounts for its instances.
package cloud

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/plumbline/plumbline/kwok/gpu"
)

const (
	// ConfigAnnotation holds a [Config], as JSON, on a KWOKNodeClass.
	ConfigAnnotation = "plumbline.test/cloud"
	// ReservationLabel names the reservation of a NodeClaim or Node.
	ReservationLabel = "plumbline.test/reservation-id"
	// ImageDrifted is the drift reason of an instance that runs an outdated image.
	ImageDrifted = "ImageDrifted"
	// CSIDriver is the name of the simulated nodes' storage driver.
	CSIDriver = "disks.example.com"
	// UserAgent marks the cloud's own requests to the API server.
	UserAgent = "plumbline-cloud"
)

// MisconfiguredCode begins [ErrMisconfigured], so that a program can find it in Karpenter's log.
const MisconfiguredCode = "InvalidCloudConfig"

// ErrMisconfigured is what the cloud answers Karpenter while its Config makes no sense.
var ErrMisconfigured = errors.New(MisconfiguredCode + ": the simulated cloud is misconfigured")

// Config is the state of the cloud, as one NodeClass sees it.
type Config struct {
	Reservations []Reservation `json:"reservations,omitempty"`
	Shortages    []Shortage    `json:"shortages,omitempty"`
	// Image is what new instances run. Instances that run another one are drifted.
	Image string `json:"image,omitempty"`
	// NoDevicePlugin has new instances register without their GPUs, as real ones do until a device plugin runs.
	NoDevicePlugin bool `json:"noDevicePlugin,omitempty"`
	// DRADriver has GPU types offer their GPUs through dynamic resource allocation too, in this way.
	DRADriver gpu.Sharing `json:"draDriver,omitempty"`
	// DriversAfterSeconds is how long after its Node a new instance's drivers start.
	DriversAfterSeconds int `json:"driversAfterSeconds,omitempty"`
	// VolumesPerCPU limits how many volumes of [CSIDriver] a new instance can attach.
	VolumesPerCPU int `json:"volumesPerCPU,omitempty"`
}

// Reservation is prepaid room for Count instances of one type in one zone.
type Reservation struct {
	ID           string `json:"id"`
	InstanceType string `json:"instanceType"`
	Zone         string `json:"zone"`
	Count        int    `json:"count"`
}

// Shortage makes matching launches fail for insufficient capacity. An empty field matches everything.
// As on a real cloud, its offerings look available until a launch has run into it.
type Shortage struct {
	InstanceType string `json:"instanceType,omitempty"`
	Zone         string `json:"zone,omitempty"`
	CapacityType string `json:"capacityType,omitempty"`
}

// Covers reports whether the shortage is of this offering.
func (s Shortage) Covers(instanceType, zone, capacityType string) bool {
	matches := func(want, got string) bool { return want == "" || want == got }
	return matches(s.InstanceType, instanceType) && matches(s.Zone, zone) && matches(s.CapacityType, capacityType)
}

// ConfigOf reads a NodeClass's annotation. A class without one has the zero Config.
func ConfigOf(class metav1.Object) (Config, error) {
	var config Config
	text, ok := class.GetAnnotations()[ConfigAnnotation]
	if !ok {
		return config, nil
	}
	decoder := json.NewDecoder(bytes.NewBufferString(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&config)
	if err == nil && decoder.More() {
		err = errors.New("text follows the JSON object")
	}
	if err == nil {
		err = config.validate()
	}
	if err != nil {
		return Config{}, fmt.Errorf("%w: annotation %s of NodeClass %s: %w", ErrMisconfigured, ConfigAnnotation, class.GetName(), err)
	}
	return config, nil
}

// Annotate stores the config on a NodeClass.
func (c Config) Annotate(class metav1.Object) error {
	if err := c.validate(); err != nil {
		return err
	}
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	annotations := class.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[ConfigAnnotation] = string(text)
	class.SetAnnotations(annotations)
	return nil
}

func (c Config) validate() error {
	switch {
	case c.DRADriver != "" && !slices.Contains(gpu.Sharings(), c.DRADriver):
		return fmt.Errorf("draDriver is %q; valid choices: %s", c.DRADriver, gpu.Sharings())
	case c.DriversAfterSeconds < 0 || c.VolumesPerCPU < 0:
		return errors.New("driversAfterSeconds and volumesPerCPU cannot be negative")
	}
	for i, r := range c.Reservations {
		switch {
		case r.ID == "" || r.InstanceType == "" || r.Zone == "":
			return fmt.Errorf("reservation %d needs an id, an instanceType and a zone", i+1)
		case len(validation.IsValidLabelValue(r.ID)) > 0:
			return fmt.Errorf("the reservation id %q is no valid label value", r.ID)
		case r.Count < 0:
			return fmt.Errorf("reservation %s has the negative count %d", r.ID, r.Count)
		case slices.ContainsFunc(c.Reservations[:i], func(earlier Reservation) bool { return earlier.ID == r.ID }):
			return fmt.Errorf("reservation %s is listed twice", r.ID)
		}
	}
	for _, s := range c.Shortages {
		if !slices.Contains([]string{"", "reserved", "spot", "on-demand"}, s.CapacityType) {
			return fmt.Errorf("a shortage has the capacityType %q; valid choices: reserved, spot, on-demand", s.CapacityType)
		}
	}
	return nil
}
