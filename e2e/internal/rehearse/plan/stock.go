package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/gpu"
)

// A reservation that no exported node tells the size of is for this many nodes of at least this many CPUs.
const reservedNodes, reservedCPUs = 2, 4

// Stock is the part of a plan that depends on the instance types which a cloud offers.
type Stock struct {
	Catalogue []aws.InstanceType
	// Account is the simulated AWS's. On the kwok provider only its reservations count, and the classes carry them.
	Account       aws.Account
	Classes       []Object
	Claims        []Claim
	Substitutions []Note

	// reserved has what each class's selectors find.
	reserved map[string][]aws.Reservation
}

// Stock fits the plan to a catalogue.
func (p *Plan) Stock(catalogue []aws.InstanceType) (Stock, error) {
	zone := p.target().zones()[0]
	m := &maker{Plan: &Plan{Options: p.Options}}
	stock := Stock{Catalogue: lo.Filter(catalogue, func(t aws.InstanceType, _ int) bool { return slices.Contains(t.Zones, zone) })}
	if len(stock.Catalogue) == 0 {
		return stock, usererr.BadInput(errors.New("no type of --instance-types has a known price"))
	}
	for _, claim := range p.claims {
		stock.Claims = append(stock.Claims, m.offered(claim, stock.Catalogue))
	}
	unpriced := lo.Without(lo.Map(p.Region.Described, func(info ec2types.InstanceTypeInfo, _ int) string { return typeNameOf(info) }),
		lo.Map(catalogue, func(t aws.InstanceType, _ int) string { return t.Name })...)
	for _, name := range unpriced {
		m.substitute(Subject{Object: name}, "it is not offered, as it has no known price on demand")
	}
	own := p.catalogue()
	// The controller refuses an empty catalogue, so the first type stays.
	own.Without = lo.FilterMap(stock.Catalogue[1:], func(t aws.InstanceType, _ int) (string, bool) {
		return t.Name, !lo.SomeBy(p.allPools, func(pool *Pool) bool { return pool.allows(t) }) && !lo.SomeBy(stock.Claims, func(c Claim) bool { return c.InstanceType == t.Name })
	})
	stock.Account.Catalogue, stock.Substitutions = &own, m.Substitutions
	return p.restock(stock)
}

// restock keeps the fleet, and the reservations of the selectors that stay the same.
func (p *Plan) restock(before Stock) (Stock, error) {
	m := &maker{Plan: &Plan{Options: p.Options, Substitutions: slices.Clone(before.Substitutions)}}
	stock := Stock{Catalogue: before.Catalogue, Claims: before.Claims, Account: p.account, reserved: lo.Assign(before.reserved)}
	stock.Account.Catalogue, stock.Account.Reservations = before.Account.Catalogue, slices.Clone(before.Account.Reservations)
	for _, pool := range p.Pools {
		if !slices.ContainsFunc(stock.Catalogue, pool.allows) {
			m.substitute(pool.Subject, "the simulated cloud has no instance type that it allows")
		}
	}
	for _, c := range p.classes {
		key := fmt.Sprint(c.ref.Name, c.reserves)
		if !lo.HasKey(stock.reserved, key) {
			stock.reserved[key] = m.reservationsOf(c, stock.Claims, stock.Catalogue, len(stock.Account.Reservations))
			for _, reservation := range stock.reserved[key] {
				aws.Reserve(reservation)(&stock.Account)
			}
		}
		stock.Classes = append(stock.Classes, p.target().steer(m, c, stock.reserved[key]))
	}
	stock.Substitutions = m.Substitutions
	return stock, cmp.Or(m.errs...)
}

// offered gives a claim the nearest type in the catalogue, and a capacity type that its class can launch.
func (m *maker) offered(claim Claim, catalogue []aws.InstanceType) Claim {
	if !slices.ContainsFunc(catalogue, func(t aws.InstanceType) bool { return t.Name == claim.InstanceType }) {
		claim.InstanceType = lo.MinBy(catalogue, func(a, b aws.InstanceType) bool { return claim.distanceTo(a) < claim.distanceTo(b) }).Name
	}
	if written := claim.Exported.InstanceType; written != claim.InstanceType {
		m.substitute(claim.Subject, "%s takes the place of %s", claim.InstanceType, written)
	}
	if claim.CapacityType == karpv1.CapacityTypeReserved && len(claim.Pool.class.reserves) == 0 {
		m.substitute(claim.Subject, "it is on-demand, as its NodeClass selects no reservation")
		claim.CapacityType = karpv1.CapacityTypeOnDemand
	}
	return claim
}

// distanceTo weighs the pool's leave above the architecture and GPUs, and those above the size.
func (c Claim) distanceTo(t aws.InstanceType) float64 {
	capacity := c.exported.Status.Capacity
	gpus := capacity[gpu.Resource]
	apart := func(offered, had float64) float64 { return math.Abs(math.Log2(offered / had)) }
	distance := apart(float64(t.CPUs), max(capacity.Cpu().AsApproximateFloat64(), 1)) +
		apart(float64(t.MemoryMiB), max(capacity.Memory().AsApproximateFloat64()/(1<<20), 1<<10)) +
		10*math.Abs(float64(t.Devices)-gpus.AsApproximateFloat64())
	if awsv1.AWSToKubeArchitectures[t.Architecture] != cmp.Or(c.exported.Labels[corev1.LabelArchStable], karpv1.ArchitectureAmd64) {
		distance += 100
	}
	if !c.Pool.allows(t) {
		distance += 1000
	}
	return distance
}

var (
	ec2Name  = regexp.MustCompile(`^(([a-z]+)(?:-\d+tb)?(\d+)[^.]*)\.(.+)$`)
	kwokName = regexp.MustCompile(`^([a-z])-`)
)

// allows goes by the labels that a type's name and size tell, and takes any other requirement as met.
func (p *Pool) allows(t aws.InstanceType) bool {
	cpus := strconv.Itoa(t.CPUs)
	labels := map[string]string{
		corev1.LabelInstanceTypeStable: t.Name, corev1.LabelArchStable: awsv1.AWSToKubeArchitectures[t.Architecture], corev1.LabelOSStable: string(corev1.Linux),
		awsv1.LabelInstanceCPU: cpus, v1alpha1.InstanceCPULabelKey: cpus, awsv1.LabelInstanceMemory: strconv.Itoa(t.MemoryMiB),
	}
	if parts := ec2Name.FindStringSubmatch(t.Name); parts != nil {
		labels[awsv1.LabelInstanceFamily], labels[awsv1.LabelInstanceCategory], labels[awsv1.LabelInstanceGeneration], labels[awsv1.LabelInstanceSize] = parts[1], parts[2], parts[3], parts[4]
	} else if parts := kwokName.FindStringSubmatch(t.Name); parts != nil {
		labels[v1alpha1.InstanceFamilyLabelKey] = parts[1]
	}
	return lo.EveryBy(lo.Entries(labels), func(label lo.Entry[string, string]) bool { return p.offers.Offers(label.Key).Has(label.Value) })
}

// reservationsOf returns one for each offering of the class's exported reserved nodes, and one for each selector that is left over.
func (m *maker) reservationsOf(c *class, claims []Claim, catalogue []aws.InstanceType, earlier int) (reservations []aws.Reservation) {
	inUse := lo.PartitionBy(lo.Filter(claims, func(claim Claim, _ int) bool {
		return claim.Pool.class == c && claim.CapacityType == karpv1.CapacityTypeReserved
	}), Claim.offering)
	for i := range max(len(c.reserves), len(inUse)) {
		term := c.reserves[i%len(c.reserves)]
		reservation := aws.Reservation{ID: fmt.Sprintf("cr-%017d", earlier+i+1), Open: term.InstanceMatchCriteria == "open", Tags: matching(term.Tags)}
		if i < len(c.reserves) && term.ID != "" {
			reservation.ID = term.ID
		}
		if i < len(inUse) {
			reservation.InstanceType, reservation.Zone, reservation.Count = inUse[i][0].InstanceType, inUse[i][0].Zone, len(inUse[i])
		} else if !m.invent(&reservation, c, catalogue) {
			continue
		}
		m.substitute(c.Subject, "its selectors find a reservation of %d %s in %s", reservation.Count, reservation.InstanceType, reservation.Zone)
		reservations = append(reservations, reservation)
	}
	return reservations
}

// invent takes the cheapest offering of a useful size that a pool of the class could launch as reserved.
func (m *maker) invent(reservation *aws.Reservation, c *class, catalogue []aws.InstanceType) bool {
	pool := lo.FindOrElse(c.pools, c.pools[0], func(p *Pool) bool {
		return p.offers.Offers(karpv1.CapacityTypeLabelKey).Has(karpv1.CapacityTypeReserved)
	})
	allowed := lo.Filter(catalogue, func(t aws.InstanceType, _ int) bool { return pool.allows(t) })
	zone, found := lo.Find(m.target().zones(), pool.offers.Offers(corev1.LabelTopologyZone).Has)
	if !found || len(allowed) == 0 {
		return false
	}
	best := slices.MinFunc(allowed, func(a, b aws.InstanceType) int {
		// Images are most often built for x86.
		return cmp.Or(cmp.Compare(b.Architecture, a.Architecture), cmp.Compare(min(b.CPUs, reservedCPUs), min(a.CPUs, reservedCPUs)), cmp.Compare(a.OnDemandPrice, b.OnDemandPrice))
	})
	reservation.InstanceType, reservation.Zone, reservation.Count = best.Name, zone, reservedNodes
	return true
}
