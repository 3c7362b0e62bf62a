package cloud

import "slices"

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
