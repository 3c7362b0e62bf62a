package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/text"
	"github.com/plumbline/plumbline/kwok/aws"
)

// maxOutputBytes allows for months of spot prices.
const maxOutputBytes = 256 << 20

// Region is what the AWS CLI has said of the user's.
type Region struct {
	Described []ec2types.InstanceTypeInfo
	// SpotPrices are by the user's zone, and then by type.
	SpotPrices map[string]map[string]float64
}

func readOutput[T any](path, command string) (output T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return output, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(text.Decode(file), maxOutputBytes))
	if err == nil {
		output, err = text.ParseJSON[T](content, json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))
	}
	if err != nil {
		return output, fmt.Errorf("%s is not the output of `aws ec2 %s --output json`: %w", path, command, err)
	}
	return output, nil
}

// ReadInstanceTypes reads the output of describe-instance-types.
func (r *Region) ReadInstanceTypes(path string) error {
	output, err := readOutput[ec2Output](path, "describe-instance-types")
	if err != nil {
		return err
	}
	if len(output.InstanceTypes) == 0 {
		return fmt.Errorf("%s has no InstanceTypes", path)
	}
	for _, info := range output.InstanceTypes {
		// An older CLI knows of no cards.
		if network := info.NetworkInfo; network != nil && network.NetworkCards == nil {
			network.DefaultNetworkCardIndex = new(int32(0))
			network.NetworkCards = []ec2types.NetworkCardInfo{{NetworkCardIndex: new(int32(0)), MaximumNetworkInterfaces: network.MaximumNetworkInterfaces}}
		}
		if err := aws.CheckDescription(info); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	r.Described = slices.SortedFunc(slices.Values(lo.UniqBy(output.InstanceTypes, typeNameOf)), func(a, b ec2types.InstanceTypeInfo) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
	return nil
}

func typeNameOf(info ec2types.InstanceTypeInfo) string { return string(info.InstanceType) }

// ec2Output has the list of either command.
type ec2Output struct {
	InstanceTypes    []ec2types.InstanceTypeInfo
	SpotPriceHistory []spotPrice
}

type spotPrice struct {
	AvailabilityZone, InstanceType, ProductDescription, SpotPrice string
	Timestamp                                                     time.Time
}

// ReadSpotPrices keeps the latest price for Linux of each type and zone in the output of describe-spot-price-history.
func (r *Region) ReadSpotPrices(path string) error {
	output, err := readOutput[ec2Output](path, "describe-spot-price-history")
	if err != nil {
		return err
	}
	slices.SortStableFunc(output.SpotPriceHistory, func(a, b spotPrice) int { return a.Timestamp.Compare(b.Timestamp) })
	r.SpotPrices = map[string]map[string]float64{}
	for _, entry := range output.SpotPriceHistory {
		if !strings.HasPrefix(entry.ProductDescription, "Linux/UNIX") {
			continue
		}
		price, err := strconv.ParseFloat(entry.SpotPrice, 64)
		if err != nil || !(price > 0 && price < 1e6) {
			return fmt.Errorf("%s: the SpotPrice of %s in %s is %q, and not a price", path, entry.InstanceType, entry.AvailabilityZone, entry.SpotPrice)
		}
		if r.SpotPrices[entry.AvailabilityZone] == nil {
			r.SpotPrices[entry.AvailabilityZone] = map[string]float64{}
		}
		r.SpotPrices[entry.AvailabilityZone][entry.InstanceType] = price
	}
	if len(r.SpotPrices) == 0 {
		return fmt.Errorf("%s has no SpotPriceHistory for Linux/UNIX", path)
	}
	return nil
}

// catalogue gives each simulated zone the prices of a zone that it stands for. The zones that no manifest names fill the rest.
func (p *Plan) catalogue() aws.Catalogue {
	own := aws.Catalogue{Described: p.Region.Described, SpotPrices: map[string]map[string]float64{}}
	zones, places, taken := p.target().zones(), maps.Clone(p.words.zones), map[int]bool{}
	named, others := lo.FilterReject(slices.Sorted(maps.Keys(p.Region.SpotPrices)), func(zone string, _ int) bool { return lo.HasKey(places, zone) })
	for _, zone := range append(named, others...) {
		place := assign(places, zone, len(zones))
		if taken[place] {
			continue
		}
		taken[place] = true
		for name, price := range p.Region.SpotPrices[zone] {
			own.SpotPrices[name] = lo.Assign(own.SpotPrices[name], map[string]float64{zones[place]: price})
		}
	}
	return own
}
