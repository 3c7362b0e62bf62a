package api

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

var reservationID = regexp.MustCompile(`^cr-[0-9a-z]+$`)

// validate returns the first thing about an account that makes no sense.
func (w *world) validate(a aws.Account) error {
	problems := []error{
		validateIDs("Subnets", "subnet-", a.Subnets, subnets.key),
		validateIDs("SecurityGroups", "sg-", a.SecurityGroups, securityGroups.key),
		validateIDs("Images", "ami-", a.Images, func(i aws.Image) string { return i.ID }),
		validateIDs("Reservations", "cr-", a.Reservations, func(r aws.Reservation) string { return r.ID }),
		validateIDs("PlacementGroups", "pg-", a.PlacementGroups, placementGroups.key),
		validateShift(a.ZonalShift),
		require(a.BootTime >= 0, "BootTime is %s, but must not be negative", a.BootTime),
		require(al2023Version.MatchString(a.LatestAL2023), "LatestAL2023 is %q, but must be like %s", a.LatestAL2023, aws.FirstAL2023),
		require(bottlerocketVersion.MatchString(a.LatestBottlerocket), "LatestBottlerocket is %q, but must be like %s", a.LatestBottlerocket, aws.FirstBottlerocket),
	}
	for _, info := range lo.FromPtr(a.Catalogue).Described {
		err := aws.CheckDescription(info)
		problems = append(problems, require(err == nil, "in Catalogue.Described, %v", err))
	}
	for _, s := range a.Subnets {
		problems = append(problems, validateZone("Subnets["+s.ID+"].Zone", s.Zone))
	}
	for _, g := range a.SecurityGroups {
		problems = append(problems, require(g.Name != "", "SecurityGroups[%s].Name is empty", g.ID))
	}
	for _, i := range a.Images {
		_, taken := w.amazon[i.ID]
		problems = append(problems,
			require(!taken, "Images[%s].ID is that of one of Amazon's images", i.ID),
			require(i.Name != "", "Images[%s].Name is empty", i.ID),
			require(i.Architecture == x86 || i.Architecture == arm, "Images[%s].Architecture is %q, but must be x86_64 or arm64", i.ID, i.Architecture))
	}
	for _, r := range a.Reservations {
		field := "Reservations[" + r.ID + "]"
		problems = append(problems,
			require(reservationID.MatchString(r.ID), "%s.ID must be cr- and then lower-case letters and digits", field),
			w.validateOffering(field+".InstanceType", r.InstanceType, field+".Zone", r.Zone),
			require(r.Count >= 0, "%s.Count is %d, but must not be negative", field, r.Count),
			require(!r.Block || !r.Ends.IsZero(), "%s.Ends is not set, but a Capacity Block must have an end", field),
			require(!r.Block || !r.Open, "%s.Open is set, but a launch must name a Capacity Block", field),
			require(!r.Interruptible || !r.Open && !r.Block, "%s.Interruptible is set, but such a reservation is neither open nor a Capacity Block", field))
	}
	for _, version := range a.DeprecatedAL2023 {
		problems = append(problems, require(al2023Version.MatchString(version), "DeprecatedAL2023 has %q, but each must be like %s", version, aws.FirstAL2023))
	}
	for _, g := range a.PlacementGroups {
		namesakes := lo.CountBy(a.PlacementGroups, func(other aws.PlacementGroup) bool { return other.Name == g.Name })
		problems = append(problems,
			require(g.Name != "" && namesakes == 1, "PlacementGroups[%s].Name is %q, but each needs a name of its own", g.ID, g.Name),
			require(g.Partitions >= 0 && g.Partitions <= maxPartitions, "PlacementGroups[%s].Partitions is %d, but must be 0 to %d", g.ID, g.Partitions, maxPartitions))
	}
	for i, impairment := range a.Impairments {
		problems = append(problems, w.validateImpairment(fmt.Sprintf("Impairments[%d]", i), impairment))
	}
	for i, s := range a.Shortages {
		problems = append(problems, w.validateShortage(fmt.Sprintf("Shortages[%d]", i), s))
	}
	for _, denied := range a.Denied {
		implemented := slices.ContainsFunc(lo.Keys(actions), func(name string) bool { return strings.HasSuffix(name, ":"+denied) })
		problems = append(problems, require(implemented, "Denied has %q, but must have only actions that the simulator implements, such as CreateFleet", denied))
	}
	return cmp.Or(problems...)
}

func require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return nonsensef(format, args...)
}

func validateIDs[T any](field, prefix string, items []T, key func(T) string) error {
	seen := map[string]bool{}
	for _, item := range items {
		id := key(item)
		if !strings.HasPrefix(id, prefix) || id == prefix {
			return nonsensef("%s has the ID %q, but each must be %s and then a name", field, id, prefix)
		}
		if seen[id] {
			return nonsensef("%s has the ID %q twice", field, id)
		}
		seen[id] = true
	}
	return nil
}

func validateZone(field, zone string) error {
	zones := slices.Concat(aws.Zones(), aws.WorldZones(), []string{aws.SpareZone})
	return require(slices.Contains(zones, zone), "%s is %q, but must be one of %s", field, zone, strings.Join(zones, ", "))
}

func (w *world) validateType(field, name string) error {
	return require(lo.HasKey(w.offered, name), "%s is %q, which is not in the catalogue", field, name)
}

func (w *world) validateOffering(typeField, name, zoneField, zone string) error {
	return cmp.Or(w.validateType(typeField, name), validateZone(zoneField, zone),
		require(w.offers(name, zone), "%s is %q, which does not offer %s", zoneField, zone, name))
}

func validateShift(shift aws.ZonalShift) error {
	if shift == (aws.ZonalShift{}) {
		return nil
	}
	return cmp.Or(validateZone("ZonalShift.AwayFrom", shift.AwayFrom), require(!shift.Expires.IsZero(), "ZonalShift.Expires is not set, but every shift expires"))
}

func (w *world) validateImpairment(field string, i aws.Impairment) error {
	_, exists := w.instance(i.Instance)
	check := i.Kind == aws.InstanceCheckFailed || i.Kind == aws.SystemCheckFailed
	return cmp.Or(
		require(check || i.Kind == aws.RetirementScheduled, "%s.Kind is %q, but must be %s, %s or %s", field, i.Kind, aws.InstanceCheckFailed, aws.SystemCheckFailed, aws.RetirementScheduled),
		require(!check || !i.Since.IsZero(), "%s.Since is not set, but a status check fails from some time on", field),
		require(exists, "%s.Instance is %q, but there is no such instance", field, i.Instance))
}

func (w *world) validateShortage(field string, s aws.Shortage) error {
	switch {
	case !slices.Contains([]string{"", spot, onDemand}, s.CapacityType):
		return nonsensef("%s.CapacityType is %q, but must be spot, on-demand or empty", field, s.CapacityType)
	case s.InstanceType != "" && s.Zone != "":
		return w.validateOffering(field+".InstanceType", s.InstanceType, field+".Zone", s.Zone)
	case s.InstanceType != "":
		return w.validateType(field+".InstanceType", s.InstanceType)
	case s.Zone != "":
		return validateZone(field+".Zone", s.Zone)
	}
	return nil
}
