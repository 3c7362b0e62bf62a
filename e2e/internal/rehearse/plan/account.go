package plan

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/kwok/aws"
)

// ec2Class is what the simulated account is seeded from. The provider's own type would refuse the kubelet settings of a newer release.
type ec2Class struct {
	Spec struct {
		SubnetSelectorTerms              []awsv1.SubnetSelectorTerm
		SecurityGroupSelectorTerms       []awsv1.SecurityGroupSelectorTerm
		CapacityReservationSelectorTerms []awsv1.CapacityReservationSelectorTerm
		AMISelectorTerms                 []awsv1.AMISelectorTerm
		AMIFamily                        string
	}
	Status struct{ Subnets []awsv1.Subnet }
}

// unimplemented are the fields of a class that the simulated AWS does not implement.
var unimplemented = []string{"placementGroupSelector", "networkInterfaces", "cpuOptions", "enclaveOptions"}

var implementedAlias = regexp.MustCompile(`^(al2023@(latest|v\d{8})|bottlerocket@(latest|v?\d+\.\d+\.\d+))$`)

func (m *maker) fitEC2Class(c *class) {
	d, written := m.open(*c.given), read[ec2Class](m, *c.given)
	has := func(field string) bool { return c.given.Field("spec." + field).Given }
	given := d.JSON
	m.substitute(c.Subject, "the simulated account gets subnets, security groups and images that its selectors match")
	m.seedSubnets(c, written.Spec.SubnetSelectorTerms, written.Status.Subnets)
	m.seedSecurityGroups(written.Spec.SecurityGroupSelectorTerms)
	m.fitImages(d, c, written.Spec.AMISelectorTerms, written.Spec.AMIFamily)
	if has("userData") {
		m.substitute(c.Subject, "its userData is dropped, as it may hold credentials and nothing would run it")
		d.remove("spec.userData")
	}
	if has("instanceProfile") {
		m.substitute(c.Subject, "a role is used in place of its instanceProfile")
		d.remove("spec.instanceProfile")
		set(d, "spec.role", aws.Role)
	}
	for _, field := range lo.Filter(unimplemented, func(field string, _ int) bool { return has(field) }) {
		m.substitute(c.Subject, "its %s is dropped, as the simulated AWS does not implement it", field)
		d.remove("spec." + field)
	}
	for i := range c.reserves {
		if term := &c.reserves[i]; term.OwnerID != "" {
			m.substitute(c.Subject, "the simulated account is used in place of the owner of its reservations")
			term.OwnerID = aws.AccountID
			set(d, "spec.capacityReservationSelectorTerms", c.reserves)
		}
	}
	c.JSON = d.JSON
	// The patch that would undo all this has what was dropped.
	dropped, err := jsonpatch.CreateMergePatch(c.JSON, given)
	m.fail(c.Subject, err)
	m.target().revise(m, c, m.revision(c.Object.Object, string(dropped)))
	m.addSpareSubnet(c, written.Spec.SubnetSelectorTerms)
}

// addSpareSubnet lets the simulator keep the controller from caching wrong prices as it starts.
func (m *maker) addSpareSubnet(c *class, terms []awsv1.SubnetSelectorTerm) {
	d, spare := &document{c.Object, m}, aws.Subnet{ID: aws.SubnetID(aws.SpareZone), Zone: aws.SpareZone}
	aws.PutSubnet(spare)(&m.account)
	set(d, "spec.subnetSelectorTerms", append(slices.Clip(terms), awsv1.SubnetSelectorTerm{ID: spare.ID}))
	c.JSON = d.JSON
}

var wildcards = strings.NewReplacer("*", "x", "?", "x", `\`, "")

// matching returns tags that a selector's match.
func matching(selector map[string]string) aws.Tags {
	return lo.MapValues(selector, func(pattern, _ string) string { return wildcards.Replace(pattern) })
}

// idFor is the same for the same selector, so that classes which share one share its resources.
func idFor(prefix, selector string) string {
	return fmt.Sprintf("%s-%.8x", prefix, sha256.Sum256([]byte(selector)))
}

// seedSubnets puts a subnet that is named by id where the class's status has it, or else in turn in the zones that its pools ask for.
func (m *maker) seedSubnets(c *class, terms []awsv1.SubnetSelectorTerm, resolved []awsv1.Subnet) {
	wanted, others := lo.FilterReject(aws.Zones(), func(zone string, _ int) bool {
		return slices.ContainsFunc(c.pools, func(p *Pool) bool { return p.offers.Offers(corev1.LabelTopologyZone).Has(zone) })
	})
	zones := slices.Concat(wanted, others)
	for i, term := range terms {
		if term.ID != "" {
			if slices.ContainsFunc(m.account.Subnets, func(s aws.Subnet) bool { return s.ID == term.ID }) {
				continue
			}
			subnet := aws.Subnet{ID: term.ID, Zone: zones[i%len(zones)]}
			if known, found := lo.Find(resolved, func(s awsv1.Subnet) bool { return s.ID == term.ID }); found {
				subnet.Zone = m.words.zone(known.Zone)
			}
			aws.PutSubnet(subnet)(&m.account)
			continue
		}
		for _, zone := range zones {
			aws.PutSubnet(aws.Subnet{ID: idFor("subnet", fmt.Sprint(term.Tags, zone)), Zone: zone, Tags: matching(term.Tags)})(&m.account)
		}
	}
}

func (m *maker) seedSecurityGroups(terms []awsv1.SecurityGroupSelectorTerm) {
	for _, term := range terms {
		id := lo.CoalesceOrEmpty(term.ID, idFor("sg", fmt.Sprint(term)))
		aws.PutSecurityGroup(aws.SecurityGroup{ID: id, Name: lo.CoalesceOrEmpty(wildcards.Replace(term.Name), id), Tags: matching(term.Tags)})(&m.account)
	}
}

func (m *maker) fitImages(d *document, c *class, terms []awsv1.AMISelectorTerm, family string) {
	if i := slices.IndexFunc(terms, func(t awsv1.AMISelectorTerm) bool { return t.Alias != "" || t.SSMParameter != "" }); i >= 0 {
		alias := terms[i].Alias
		if !implementedAlias.MatchString(alias) {
			alias = lo.Ternary(family == awsv1.AMIFamilyBottlerocket || strings.HasPrefix(alias, "bottlerocket@"), "bottlerocket@latest", "al2023@latest")
			m.substitute(c.Subject, "the alias %s is used in place of the image %s", alias, terms[i].Alias+terms[i].SSMParameter)
			set(d, "spec.amiSelectorTerms", []awsv1.AMISelectorTerm{{Alias: alias}})
		}
		if family != "" && !strings.HasPrefix(alias, strings.ToLower(family)+"@") {
			m.substitute(c.Subject, "the alias's family is used in place of amiFamily %s", family)
			d.remove("spec.amiFamily")
		}
		return
	}
	if family != awsv1.AMIFamilyAL2023 && family != awsv1.AMIFamilyBottlerocket {
		m.substitute(c.Subject, "AL2023 is used in place of amiFamily %s", family)
		set(d, "spec.amiFamily", awsv1.AMIFamilyAL2023)
	}
	// An id does not tell its architecture, so ids take those of the class's pools in turn.
	architectures := []string{"x86_64", "arm64"}
	if !slices.ContainsFunc(c.pools, func(p *Pool) bool { return p.offers.Offers(corev1.LabelArchStable).Has(karpv1.ArchitectureAmd64) }) {
		slices.Reverse(architectures)
	}
	for i := range terms {
		term := &terms[i]
		if term.Owner != "" && term.Owner != "self" {
			m.substitute(c.Subject, "the simulated account is used in place of %s as the owner of its images", term.Owner)
			term.Owner = "self"
			set(d, "spec.amiSelectorTerms", terms)
		}
		for _, architecture := range lo.Ternary(term.ID == "", architectures, architectures[i%2:][:1]) {
			id := lo.CoalesceOrEmpty(term.ID, idFor("ami", fmt.Sprint(*term, architecture)))
			aws.PublishImage(aws.Image{
				ID: id, Name: lo.CoalesceOrEmpty(wildcards.Replace(term.Name), id), Architecture: architecture,
				Created: time.Date(2026, time.January, 1+i, 0, 0, 0, 0, time.UTC), Tags: matching(term.Tags),
			})(&m.account)
		}
	}
}
