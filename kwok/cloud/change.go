package cloud

import (
	"slices"
	"time"

	"github.com/plumbline/plumbline/kwok/gpu"
)

// Change is one step in steering the cloud.
type Change func(*Config)

// Reserve adds a reservation, or replaces the one with the same ID.
func Reserve(reservation Reservation) Change {
	return func(c *Config) {
		c.Reservations = slices.DeleteFunc(c.Reservations, func(r Reservation) bool { return r.ID == reservation.ID })
		c.Reservations = append(c.Reservations, reservation)
	}
}

// RunOutOf starts a shortage.
func RunOutOf(shortage Shortage) Change {
	return func(c *Config) { c.Shortages = append(c.Shortages, shortage) }
}

// Restock ends every shortage.
func Restock() Change {
	return func(c *Config) { c.Shortages = nil }
}

// ReleaseImage changes the image of new instances, which drifts the running ones.
func ReleaseImage(image string) Change {
	return func(c *Config) { c.Image = image }
}

// WithholdDevicePlugin has new instances register without their GPUs.
func WithholdDevicePlugin() Change {
	return func(c *Config) { c.NoDevicePlugin = true }
}

// InstallDRADriver has the GPU types describe their devices to Karpenter, and new GPU nodes publish them in ResourceSlices.
func InstallDRADriver(sharing gpu.Sharing) Change {
	return func(c *Config) { c.DRADriver = sharing }
}

// DelayDrivers has the DRA and CSI drivers of new instances start so long after their Nodes.
func DelayDrivers(delay time.Duration) Change {
	return func(c *Config) { c.DriversAfterSeconds = int(delay.Seconds()) }
}

// LimitVolumes has new nodes attach at most so many volumes for each of their CPUs, and say so in a CSINode.
func LimitVolumes(perCPU int) Change {
	return func(c *Config) { c.VolumesPerCPU = perCPU }
}
