// Package metrics reads single series out of a Prometheus scrape.
package metrics

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// BuildInfo is the metric that every Karpenter has.
const BuildInfo = "karpenter_build_info"

// Series maps the labels of each series, as Prometheus prints them, to its value.
type Series map[string]float64

// Sum adds the series up.
func (s Series) Sum() (sum float64) {
	for _, value := range s {
		sum += value
	}
	return sum
}

// Lines returns the lines of a scrape that belong to one metric name.
func Lines(scrape []byte, name string) []byte {
	var lines []byte
	for line := range bytes.Lines(scrape) {
		if rest, ok := bytes.CutPrefix(line, []byte(name)); ok && len(rest) > 0 && (rest[0] == '{' || rest[0] == ' ') {
			lines = append(lines, line...)
		}
	}
	return lines
}

// Select returns the series of a name that have all these labels. The name is a sample's, such as a histogram's _count.
func Select(scrape []byte, name string, labels map[string]string) (Series, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	// Without their TYPE line, samples of every type parse as untyped.
	families, err := parser.TextToMetricFamilies(bytes.NewReader(Lines(scrape, name)))
	if err != nil {
		return nil, fmt.Errorf("reading the metric %s: %w", name, err)
	}
	series := Series{}
	for _, metric := range families[name].GetMetric() {
		all, selected := labelsOf(metric), true
		for label, value := range labels {
			selected = selected && all[model.LabelName(label)] == model.LabelValue(value)
		}
		if selected {
			series[all.String()] = metric.GetUntyped().GetValue()
		}
	}
	return series, nil
}

var versionLabel = regexp.MustCompile(`[{,]version="([^"]+)"`)

// BuildVersion returns the version that Karpenter reports in a scrape, or "".
func BuildVersion(scrape []byte) string {
	if version := versionLabel.FindSubmatch(Lines(scrape, BuildInfo)); version != nil {
		return string(version[1])
	}
	return ""
}
