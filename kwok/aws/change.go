package aws

import "slices"

// Change is one step in steering the account.
type Change func(*Account)

// PutSubnet adds a subnet, or replaces the one with the same ID.
func PutSubnet(subnet Subnet) Change {
	return func(a *Account) {
		a.Subnets = append(slices.DeleteFunc(a.Subnets, func(s Subnet) bool { return s.ID == subnet.ID }), subnet)
	}
}

// PutSecurityGroup adds a group, or replaces the one with the same ID.
func PutSecurityGroup(group SecurityGroup) Change {
	return func(a *Account) {
		a.SecurityGroups = append(slices.DeleteFunc(a.SecurityGroups, func(g SecurityGroup) bool { return g.ID == group.ID }), group)
	}
}

// PublishImage adds an image of the account's own, or replaces the one with the same ID.
func PublishImage(image Image) Change {
	return func(a *Account) {
		a.Images = append(slices.DeleteFunc(a.Images, func(i Image) bool { return i.ID == image.ID }), image)
	}
}

// ReleaseAL2023 has Amazon recommend another version, such as v20260201.
func ReleaseAL2023(version string) Change { return func(a *Account) { a.LatestAL2023 = version } }

// DeprecateAL2023 has Amazon deprecate the images of a version.
func DeprecateAL2023(version string) Change {
	return func(a *Account) { a.DeprecatedAL2023 = append(a.DeprecatedAL2023, version) }
}

// Reserve adds a reservation, or replaces the one with the same ID.
func Reserve(reservation Reservation) Change {
	return func(a *Account) {
		CancelReservation(reservation.ID)(a)
		a.Reservations = append(a.Reservations, reservation)
	}
}

// CancelReservation removes a reservation. Unless it is interruptible, its instances run on, as on-demand ones.
func CancelReservation(id string) Change {
	return func(a *Account) {
		a.Reservations = slices.DeleteFunc(a.Reservations, func(r Reservation) bool { return r.ID == id })
	}
}

// AddPlacementGroup adds a placement group.
func AddPlacementGroup(group PlacementGroup) Change {
	return func(a *Account) { a.PlacementGroups = append(a.PlacementGroups, group) }
}

// Impair has EC2 report these impairments, and no others.
func Impair(impairments ...Impairment) Change {
	return func(a *Account) { a.Impairments = impairments }
}

// Shift replaces the cluster's zonal shift. The zero one cancels it.
func Shift(shift ZonalShift) Change { return func(a *Account) { a.ZonalShift = shift } }

// RunOutOf starts a shortage.
func RunOutOf(shortage Shortage) Change {
	return func(a *Account) { a.Shortages = append(a.Shortages, shortage) }
}

// Restock ends every shortage.
func Restock() Change { return func(a *Account) { a.Shortages = nil } }

// Deny refuses the controller these actions, and no others.
func Deny(actions ...string) Change { return func(a *Account) { a.Denied = actions } }

// WithholdNodes says whether new instances fail to join the cluster.
func WithholdNodes(withheld bool) Change { return func(a *Account) { a.NoNodes = withheld } }

// WithholdDevicePlugin has new instances join without their GPUs and other devices.
func WithholdDevicePlugin() Change { return func(a *Account) { a.NoDevicePlugin = true } }
