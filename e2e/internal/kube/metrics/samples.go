package metrics

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Sample is one series of a gauge or counter, or the sum of one of a histogram or summary.
type Sample struct {
	Name   string
	Labels model.LabelSet
	Type   dto.MetricType
	Value  float64
	// Count is the number of observations in a sum.
	Count uint64
}

func (s Sample) String() string { return s.Name + s.Labels.String() }

var (
	aboutKarpenter = regexp.MustCompile(`^(# TYPE )?(karpenter_|operator_|controller_runtime_reconcile_(panics_)?total|process_start_time_seconds)`)
	// Buckets, and the provider's series for each instance type, are nearly all of a scrape.
	bulk = regexp.MustCompile(`^\w+_bucket\{|^karpenter_cloudprovider_instance_type_`)
)

// Essentials returns the lines of a scrape that say what Karpenter has seen and done.
func Essentials(scrape []byte) (kept []byte) {
	for line := range bytes.Lines(scrape) {
		if aboutKarpenter.Match(line) && !bulk.Match(line) {
			kept = append(kept, line...)
		}
	}
	return kept
}

// Samples reads the [Essentials] of a scrape, in the order of their names. It leaves out those whose type the scrape does not give.
func Samples(scrape []byte) (samples []Sample, _ error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(Essentials(scrape)))
	for _, name := range slices.Sorted(maps.Keys(families)) {
		family := families[name]
		if family.GetType() == dto.MetricType_UNTYPED {
			continue
		}
		for _, m := range family.GetMetric() {
			// All but one of these are zero.
			value := m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum() + m.GetSummary().GetSampleSum()
			samples = append(samples, Sample{name, labelsOf(m), family.GetType(), value, m.GetHistogram().GetSampleCount() + m.GetSummary().GetSampleCount()})
		}
	}
	return samples, err
}

func labelsOf(metric *dto.Metric) model.LabelSet {
	all := model.LabelSet{}
	for _, pair := range metric.GetLabel() {
		all[model.LabelName(pair.GetName())] = model.LabelValue(pair.GetValue())
	}
	return all
}
