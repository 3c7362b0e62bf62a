package api

import (
	"encoding/base64"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

const (
	maxUserDataBytes = 16384
	templateNotFound = "InvalidLaunchTemplateName.NotFoundException"
)

var templateParameters = append([]string{"LaunchTemplateName", "TagSpecification", "ClientToken"}, lo.Map([]string{
	"ImageId", "UserData", "SecurityGroupId", "NetworkInterface", "BlockDeviceMapping", "TagSpecification",
	"Placement.Tenancy", "Placement.GroupId", "Placement.PartitionNumber", "InstanceMarketOptions.MarketType",
	"CapacityReservationSpecification.CapacityReservationPreference",
	"CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId",
	// These matter only inside the machine.
	"IamInstanceProfile", "MetadataOptions", "Monitoring", "EnclaveOptions", "CpuOptions.NestedVirtualization",
}, func(name string, _ int) string { return "LaunchTemplateData." + name })...)

// template has a single version, and never changes.
type template struct {
	aws.LaunchTemplate
	id, tenancy, market string
	instanceTags        aws.Tags
	created             time.Time
}

type xmlTemplate struct {
	ID      string   `xml:"launchTemplateId"`
	Name    string   `xml:"launchTemplateName"`
	Created string   `xml:"createTime"`
	Default int      `xml:"defaultVersionNumber"`
	Latest  int      `xml:"latestVersionNumber"`
	Tags    []xmlTag `xml:"tagSet>item"`
}

func (t template) xml() xmlTemplate {
	return xmlTemplate{t.id, t.Name, timestamp(t.created), 1, 1, xmlTags(t.Tags)}
}

func templateReply(r *request, t template) ([]byte, *fault) {
	return ec2Reply(r, struct {
		Template xmlTemplate `xml:"launchTemplate"`
	}{t.xml()})
}

func readTemplate(f form) (template, *fault) {
	data := f.in("LaunchTemplateData")
	reservation := data.in("CapacityReservationSpecification")
	t := template{
		LaunchTemplate: aws.LaunchTemplate{
			Name: f.get("LaunchTemplateName"), Tags: f.tagsFor("launch-template"),
			Image: data.get("ImageId"), SecurityGroups: data.list("SecurityGroupId"), VolumesGiB: map[string]int{},
			InstanceProfile: data.get("IamInstanceProfile.Name"), PlacementGroup: data.get("Placement.GroupId"),
			ReservationPreference: reservation.get("CapacityReservationPreference"),
			Reservation:           reservation.get("CapacityReservationTarget.CapacityReservationId"),
		},
		id: newID("lt"), tenancy: data.get("Placement.Tenancy"), market: data.get("InstanceMarketOptions.MarketType"),
		instanceTags: data.tagsFor("instance"), created: time.Now(),
	}
	userData, err := base64.StdEncoding.DecodeString(data.get("UserData"))
	t.UserData = string(userData)
	var refusal *fault
	t.Partition, refusal = data.count("Placement.PartitionNumber")
	switch {
	case refusal != nil:
		return t, refusal
	case t.Name == "":
		return t, missingParameter("LaunchTemplateName")
	case err != nil:
		return t, refuse("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data.")
	case len(userData) > maxUserDataBytes:
		return t, refuse("InvalidUserData.Malformed", "User data is limited to %d bytes.", maxUserDataBytes)
	case !slices.Contains([]string{"", capacityBlock, interruptible}, t.market):
		return t, unsupported("a launch template with the MarketType %s", t.market)
	case !slices.Contains([]string{"", preferOpen, preferNone, preferOnly}, t.ReservationPreference):
		return t, unsupported("a launch template with the CapacityReservationPreference %s", t.ReservationPreference)
	}
	for n, card := range data.each("NetworkInterface") {
		switch kind := card.get("InterfaceType"); kind {
		case "", "interface":
		case "efa":
			t.EFAs++
		default:
			return t, unsupported("a network interface with the InterfaceType %s", kind)
		}
		if card.get("SubnetId") != "" || card.get("NetworkInterfaceId") != "" {
			return t, unsupported("a network interface with its own SubnetId or NetworkInterfaceId")
		}
		if n == 0 {
			t.SecurityGroups = append(t.SecurityGroups, card.list("SecurityGroupId")...)
		}
	}
	for _, mapping := range data.each("BlockDeviceMapping") {
		size, refusal := mapping.count("Ebs.VolumeSize")
		if refusal != nil {
			return t, refusal
		}
		if size > 0 {
			t.VolumesGiB[mapping.get("DeviceName")] = size
		}
	}
	return t, nil
}

func (w *world) createTemplate(r *request) ([]byte, *fault) {
	t, refusal := readTemplate(r.form)
	r.call.Resources, r.call.Template = []string{t.Name}, &t.LaunchTemplate
	if refusal != nil {
		return nil, refusal
	}
	if lo.HasKey(w.templates, t.Name) {
		return nil, refuse("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")
	}
	w.templates[t.Name] = t
	return templateReply(r, t)
}

// template finds the one that a form names, by id or by name.
func (w *world) template(f form) (template, *fault) {
	if id := f.get("LaunchTemplateId"); id != "" {
		t, found := lo.Find(lo.Values(w.templates), func(t template) bool { return t.id == id })
		if !found {
			return t, refuse("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", id)
		}
		return t, nil
	}
	name := f.get("LaunchTemplateName")
	t, found := w.templates[name]
	if !found {
		return t, refuse(templateNotFound, "The specified launch template, with template name %s, does not exist.", name)
	}
	return t, nil
}

func (w *world) deleteTemplate(r *request) ([]byte, *fault) {
	t, refusal := w.template(r.form)
	r.call.Resources = []string{lo.CoalesceOrEmpty(t.Name, r.form.get("LaunchTemplateId"), r.form.get("LaunchTemplateName"))}
	if refusal != nil {
		return nil, refusal
	}
	delete(w.templates, t.Name)
	return templateReply(r, t)
}

var templates = listing[template]{
	key: func(t template) string { return t.Name }, named: "LaunchTemplateName", missing: templateNotFound,
	tags:    func(t template) aws.Tags { return t.Tags },
	filters: map[string]func(template) string{"launch-template-name": func(t template) string { return t.Name }},
}

func (w *world) describeTemplates(r *request) ([]byte, *fault) {
	found, next, refusal := templates.describe(r, lo.Values(w.templates))
	if refusal != nil {
		return nil, refusal
	}
	return ec2Reply(r, struct {
		Items []xmlTemplate `xml:"launchTemplates>item"`
		Next  string        `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(t template, _ int) xmlTemplate { return t.xml() }), next})
}
