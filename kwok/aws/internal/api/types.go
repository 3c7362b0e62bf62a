package api

import (
	"cmp"
	"encoding/xml"
	"reflect"
	"slices"
	"strconv"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

const linux = "Linux/UNIX"

func typeName(t catalogue.Type) string { return t.Name }

var instanceTypes = listing[catalogue.Type]{
	key: typeName, named: "InstanceType", missing: "InvalidInstanceType",
	filters: map[string]func(catalogue.Type) string{
		"instance-type":                         typeName,
		"supported-virtualization-type":         always[catalogue.Type]("hvm"),
		"processor-info.supported-architecture": func(t catalogue.Type) string { return t.Architecture },
	},
}

func (w *world) describeInstanceTypes(r *request) ([]byte, *fault) {
	found, next, refusal := instanceTypes.describe(r, w.types)
	if refusal != nil {
		return nil, refusal
	}
	if next == "" {
		w.noteTypesListed()
	}
	return ec2Reply(r, struct {
		Items []xmlTypeInfo `xml:"instanceTypeSet>item"`
		Next  string        `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(t catalogue.Type, _ int) xmlTypeInfo { return xmlTypeInfo(t.Info) }), next})
}

// xmlTypeInfo is encoded from the SDK's own type, so that no field of the catalogue is lost, whichever the controller reads.
type xmlTypeInfo ec2types.InstanceTypeInfo

func (info xmlTypeInfo) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeShape(e, start.Name.Local, reflect.ValueOf(info))
}

// wireNames has the fields that EC2 does not call by their own name.
var wireNames = map[string]string{"EbsCards": "ebsCardSet", "Workloads": "workloadSet"}

func encodeShape(e *xml.Encoder, name string, value reflect.Value) error {
	start := element(name)
	value = reflect.Indirect(value)
	if value.Kind() != reflect.Struct && value.Kind() != reflect.Slice {
		return e.EncodeElement(value.Interface(), start)
	}
	errs := []error{e.EncodeToken(start)}
	if value.Kind() == reflect.Slice {
		for i := range value.Len() {
			errs = append(errs, encodeShape(e, lo.Ternary(name == "accelerators", "member", "item"), value.Index(i)))
		}
	} else {
		for i := range value.NumField() {
			if field := value.Type().Field(i); field.IsExported() && !value.Field(i).IsZero() {
				lowered := string(field.Name[0]+'a'-'A') + field.Name[1:]
				errs = append(errs, encodeShape(e, cmp.Or(wireNames[field.Name], lowered), value.Field(i)))
			}
		}
	}
	return cmp.Or(append(errs, e.EncodeToken(start.End()))...)
}

// offering is an instance type in one of its zones.
type offering struct {
	instanceType, zone string
}

func (o offering) key() string { return o.instanceType + " " + o.zone }

func (w *world) offerings() []offering {
	return lo.FlatMap(w.types, func(t catalogue.Type, _ int) []offering {
		return lo.Map(t.Zones, func(zone string, _ int) offering { return offering{t.Name, zone} })
	})
}

// offeringsBy lists offerings for an action that has this name for its filter by zone.
func offeringsBy(zoneFilter string) listing[offering] {
	return listing[offering]{key: offering.key, filters: map[string]func(offering) string{
		"instance-type": func(o offering) string { return o.instanceType },
		zoneFilter:      func(o offering) string { return o.zone },
	}}
}

func (w *world) describeOfferings(r *request) ([]byte, *fault) {
	const byZone = "availability-zone"
	if location := cmp.Or(r.form.get("LocationType"), "region"); location != byZone {
		return nil, unsupported("offerings with the LocationType %s", location)
	}
	found, next, refusal := offeringsBy("location").describe(r, w.offeringsToList(r))
	if refusal != nil {
		return nil, refusal
	}
	if next == "" {
		w.noteOfferingsListed()
	}
	type item struct {
		InstanceType string `xml:"instanceType"`
		LocationType string `xml:"locationType"`
		Location     string `xml:"location"`
	}
	return ec2Reply(r, struct {
		Items []item `xml:"instanceTypeOfferingSet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(o offering, _ int) item { return item{o.instanceType, byZone, o.zone} }), next})
}

// describeSpotPrices has one row for each offering whatever the StartTime, because prices never change.
func (w *world) describeSpotPrices(r *request) ([]byte, *fault) {
	if products := r.form.list("ProductDescription"); len(products) > 0 && !slices.Contains(products, linux) {
		return nil, unsupported("spot prices with the ProductDescription %s", products[0])
	}
	wanted := r.form.list("InstanceType")
	found, next, refusal := offeringsBy("availability-zone").describe(r, lo.Filter(w.offerings(), func(o offering, _ int) bool {
		return w.offered[o.instanceType].SpotPrice > 0 && (len(wanted) == 0 || slices.Contains(wanted, o.instanceType))
	}))
	if refusal != nil {
		return nil, refusal
	}
	type item struct {
		InstanceType string `xml:"instanceType"`
		Zone         string `xml:"availabilityZone"`
		Product      string `xml:"productDescription"`
		Price        string `xml:"spotPrice"`
		Since        string `xml:"timestamp"`
	}
	since := timestamp(time.Now().Truncate(time.Hour))
	return ec2Reply(r, struct {
		Items []item `xml:"spotPriceHistorySet>item"`
		Next  string `xml:"nextToken,omitempty"`
	}{lo.Map(found, func(o offering, _ int) item {
		return item{o.instanceType, o.zone, linux, dollars(w.offered[o.instanceType].SpotPriceIn(o.zone)), since}
	}), next})
}

func dollars(price float64) string { return strconv.FormatFloat(price, 'f', -1, 64) }
