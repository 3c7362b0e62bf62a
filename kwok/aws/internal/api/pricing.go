package api

import (
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

const (
	ec2ServiceCode = "AmazonEC2"
	priceFormat    = "aws_v1"
)

type (
	productsInput struct {
		ServiceCode, FormatVersion, NextToken string
		MaxResults                            int
		Filters                               []struct{ Type, Field, Value string }
	}
	productsOutput struct {
		FormatVersion string
		// PriceList has each product as JSON within a string.
		PriceList []string
		NextToken string `json:",omitempty"`
	}
)

func metal(t catalogue.Type) bool {
	return lo.FromPtr(t.Info.BareMetal) || strings.Contains(t.Name, ".metal")
}

func productFamily(t catalogue.Type) string {
	return lo.Ternary(metal(t), "Compute Instance (bare metal)", "Compute Instance")
}

// productAttributes describe the one product of each type: Linux on demand.
var productAttributes = map[string]func(catalogue.Type) string{
	"instanceType":    typeName,
	"productFamily":   productFamily,
	"tenancy":         func(t catalogue.Type) string { return lo.Ternary(metal(t), "Dedicated", "Shared") },
	"regionCode":      always[catalogue.Type](aws.Region),
	"serviceCode":     always[catalogue.Type](ec2ServiceCode),
	"operatingSystem": always[catalogue.Type]("Linux"),
	"preInstalledSw":  always[catalogue.Type]("NA"),
	"capacitystatus":  always[catalogue.Type]("Used"),
	"marketoption":    always[catalogue.Type]("OnDemand"),
}

func (w *world) getProducts(r *request, in productsInput) (out productsOutput, _ *fault) {
	if in.ServiceCode != ec2ServiceCode {
		return out, unsupported("prices with the ServiceCode %s", in.ServiceCode)
	}
	if in.MaxResults < 0 || in.MaxResults > maxPage || (in.FormatVersion != "" && in.FormatVersion != priceFormat) {
		return out, refuse("InvalidParameterException", "MaxResults must be from 1 to %d, and FormatVersion %s.", maxPage, priceFormat)
	}
	matching := w.types
	for _, filter := range in.Filters {
		r.call.Filters = append(r.call.Filters, filter.Field+"="+filter.Value)
		attribute, known := productAttributes[filter.Field]
		if !known || filter.Type != "TERM_MATCH" {
			return out, unsupported("the %s filter %s of %s", filter.Type, filter.Field, r.call.Name())
		}
		matching = lo.Filter(matching, func(t catalogue.Type, _ int) bool { return strings.EqualFold(attribute(t), filter.Value) })
	}
	found, next, valid := page(r, matching, typeName, in.MaxResults, in.NextToken)
	if !valid {
		return out, refuse("InvalidNextTokenException", "The pagination token is not valid.")
	}
	return productsOutput{priceFormat, lo.Map(found, func(t catalogue.Type, _ int) string { return priceListEntry(t) }), next}, nil
}

func priceListEntry(t catalogue.Type) string {
	type dimension struct {
		Unit  string `json:"unit"`
		Price struct {
			USD string
		} `json:"pricePerUnit"`
	}
	type term struct {
		Dimensions map[string]dimension `json:"priceDimensions"`
	}
	var entry struct {
		ServiceCode string `json:"serviceCode"`
		Product     struct {
			SKU        string            `json:"sku"`
			Family     string            `json:"productFamily"`
			Attributes map[string]string `json:"attributes"`
		} `json:"product"`
		Terms struct {
			OnDemand map[string]term
		} `json:"terms"`
	}
	sku, hourly := strings.ToUpper(digest(t.Name)[:16]), dimension{Unit: "Hrs"}
	hourly.Price.USD = dollars(t.OnDemandPrice)
	entry.ServiceCode, entry.Product.SKU, entry.Product.Family = ec2ServiceCode, sku, productFamily(t)
	entry.Product.Attributes = lo.MapValues(productAttributes, func(attribute func(catalogue.Type) string, _ string) string { return attribute(t) })
	entry.Terms.OnDemand = map[string]term{sku + ".TERM": {map[string]dimension{sku + ".TERM.RATE": hourly}}}
	return string(encodeJSON(entry))
}
