package catalogue

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

// This file has what the provider's module does not say of a type: its CPUs, memory, processor and disks. They follow from its name.

// typeName is a name such as c7gd.2xlarge, taken apart.
type typeName struct {
	family, category string
	generation       int
	// attributes are the letters after the generation.
	attributes, size string
}

var namePattern = regexp.MustCompile(`^(([a-z]+)(\d*)([a-z]*)[^.]*)\.(.+)$`)

func parseName(name string) typeName {
	parts := namePattern.FindStringSubmatch(name)
	generation, _ := strconv.Atoi(parts[3]) // the u- families have none
	return typeName{parts[1], parts[2], generation, parts[4], parts[5]}
}

// lookUp prefers what a table has for the type to what it has for the family, and that to the category.
func lookUp[T comparable](table map[string]T, n typeName) T {
	return cmp.Or(table[n.family+"."+n.size], table[n.family], table[n.category])
}

var oddCPUs = map[string]int32{
	"c1.medium": 2, "c1.xlarge": 8, "c4.8xlarge": 36, "d2.8xlarge": 36, "g4dn.metal": 96, "i3.metal": 72, "m2.xlarge": 2, "m2.2xlarge": 4, "m2.4xlarge": 8,
}

var multiplePattern = regexp.MustCompile(`(\d*)xl`)

// cpus takes the sizes of the family, as a plain metal is as large as the largest.
func (n typeName) cpus(sizes []string) int32 {
	multiple := multiplePattern.FindStringSubmatch(n.size)
	switch odd := lookUp(oddCPUs, n); {
	case odd > 0:
		return odd
	case multiple != nil:
		times, _ := strconv.ParseInt(cmp.Or(multiple[1], "1"), 10, 32) // it is all digits
		return 4 * int32(times)
	case n.size == "metal":
		return lo.Max(lo.Map(lo.Without(sizes, n.size), func(size string, _ int) int32 { return typeName{size: size}.cpus(nil) }))
	case n.size == "large", n.category == "t" && (n.generation > 2 || n.size == "medium"):
		return 2
	}
	return 1
}

var gibPerCPU = map[string]float64{
	"a": 2, "c": 2, "m": 4, "r": 8, "t": 4, "d": 8, "g": 4, "gr": 8, "h": 4, "i": 8, "im": 4, "is": 6, "inf": 4, "trn": 4, "vt": 2, "x": 16, "z": 8,
	"c3": 1.875, "c4": 1.875, "c5n": 2.625, "m1": 3.75, "m2": 8.55, "m3": 3.75, "r3": 7.625, "r4": 7.625, "d2": 7.625, "d3en": 4, "i2": 7.625, "i3": 7.625,
	"f1": 15.25, "f2": 32.0 / 3, "g5g": 2, "g6e": 8, "g7e": 8, "inf1": 2, "hpc7g": 2, "x1": 15.25, "x1e": 30.5, "x2iedn": 32, "x2iezn": 32, "x8aedz": 32,
	"p3": 7.625, "p3dn": 8, "p4d": 12, "p4de": 12, "p5": 16, "p5e": 32.0 / 3, "p5en": 32.0 / 3, "p6-b200": 32.0 / 3, "p6-b300": 64.0 / 3,
}

var oddGiB = map[string]float64{
	"c1.medium": 1.7, "c1.xlarge": 7, "c4.8xlarge": 60, "c5n.9xlarge": 96, "c5n.18xlarge": 192, "c5n.metal": 192, "d2.8xlarge": 244, "hpc7g": 128, "i3.metal": 512,
	"g7e.12xlarge": 512, "g7e.24xlarge": 1024, "g7e.48xlarge": 2048, "m1.small": 1.7, "m1.medium": 3.7, "p5.48xlarge": 2048, "r3.large": 15, "t1": 0.613,
}

var terabytesPattern = regexp.MustCompile(`-(\d+)tb`)

// memoryMiB is 0 for a category that no rule covers.
func (n typeName) memoryMiB(cpus int32) int64 {
	gib := cmp.Or(lookUp(oddGiB, n), lookUp(gibPerCPU, n)*float64(cpus))
	if terabytes := terabytesPattern.FindStringSubmatch(n.family); terabytes != nil {
		gib = 1024 * lo.Must(strconv.ParseFloat(terabytes[1], 64))
	}
	// A small burstable type has the CPUs of a larger one.
	if n.category == "t" && n.generation > 1 {
		gib = cmp.Or(map[string]float64{"nano": 0.5, "micro": 1, "small": 2, "medium": 4}[n.size], gib)
	}
	// The rounding is for the thirds.
	return int64(gib*1024 + 0.01)
}

func (n typeName) processor() processor {
	switch {
	case strings.HasPrefix(n.attributes, "g"), n.family == "a1":
		return graviton
	case strings.HasPrefix(n.attributes, "a"), slices.Contains([]string{"f2", "g5", "g6", "g6e", "g6f", "gr6", "gr6f", "inf2", "p5", "p5e"}, n.family):
		return amd
	}
	return intel
}

// encryptsInTransit lists the families that came before that was usual.
func (n typeName) encryptsInTransit() bool {
	if slices.Contains([]string{"c", "m", "r"}, n.category) && n.generation < 5 || n.category == "t" {
		return false
	}
	return !slices.Contains(strings.Fields("a1 c5 c5d c6g c6gd d2 f1 g5g h1 i2 i3 m5 m5a m5ad m5d m6g m6gd p3 r5 r5a r5ad r5b r5d r6g r6gd x1 x1e x2gd z1d"), n.family)
}

var nvmeGBPerCPU = map[string]float64{
	"c5d": 25, "d3": 1485, "d3en": 6990, "f2": 39.2, "g": 37.5, "g4dn": 28.2, "g7e": 79.2, "gr": 37.5, "i": 234.4, "i3": 237.5, "i3en": 625, "i7ie": 625, "i8ge": 625, "im": 468.8, "is": 937.5,
	"p": 158.4, "p3dn": 18.8, "p4d": 83.4, "p4de": 83.4, "trn": 59.4, "x2idn": 29.7, "x2iedn": 29.7, "x8aedz": 79.2,
}

// nvmeGB is approximate, as the disks of a family do not always grow with its CPUs.
func (n typeName) nvmeGB(cpus int32) int64 {
	rate := lookUp(nvmeGBPerCPU, n)
	switch {
	case slices.Contains([]string{"g5g", "i2", "p3"}, n.family):
		return 0
	case rate == 0 && strings.Contains(n.attributes, "d"):
		rate = lo.Ternary(n.generation == 5 || n.category == "z", 37.5, 59.4)
	}
	return int64(rate * float64(cpus))
}
