package diff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

var (
	// ownMetric leaves out the metrics of Go, client-go and controller-runtime.
	ownMetric = regexp.MustCompile(`^(karpenter|operator)_`)
	// mirroringMetric has values that describe the build, or repeat the conditions and events of any object, whoever wrote them.
	mirroringMetric = regexp.MustCompile(`^(operator_|karpenter_build_info$)`)
	// incidentalLabel names an object, or describes a machine that was picked among equals.
	incidentalLabel = regexp.MustCompile(`^((.*_)?(name|id|uid|zone)|namespace|owner|node|nodeclaim|nodepool|nodeclass|pod|instance_.*|arch|os|region)$`)
	// incidentalValue is the id of something in EC2, under whatever label.
	incidentalValue = regexp.MustCompile(`\b(i|ami|cr|fleet|lt|sg|subnet)-[0-9a-f]{8,}`)
)

// noteScrapes takes the scrapes of one history, and the names of its objects.
// Only the last is whole. Those before it have one metric each, and count too, since a restart clears a counter.
func (o observations) noteScrapes(scrapes []string, objects map[string]bool) error {
	if len(scrapes) == 0 {
		return nil
	}
	last, err := parseScrape(scrapes[len(scrapes)-1])
	if err != nil || len(last.samples) < 2 {
		return err // the spec ended with Karpenter stopped
	}
	o.note(fact{sort: fullScrape}, "")
	o.noteSamples(last, last, objects)
	for _, text := range scrapes[:len(scrapes)-1] {
		part, err := parseScrape(text)
		if err != nil {
			return err
		}
		o.noteSamples(part, last, objects)
	}
	return nil
}

func (o observations) noteSamples(part, whole scrape, objects map[string]bool) {
	for sample, series := range part.samples {
		name, known := whole.metricOf(sample)
		if !known {
			continue
		}
		o.note(fact{sort: metricName, name: name}, whole.description(name))
		if kind := whole.types[name]; kind != "" {
			o.note(fact{sort: metricType, owner: name, name: kind}, "")
		}
		for pair := range series {
			o.note(fact{sort: labelName, owner: name, name: pair.name}, "")
			incidental := incidentalLabel.MatchString(pair.name) || incidentalValue.MatchString(pair.value) || objects[pair.value] && pair.name != "reason"
			if !mirroringMetric.MatchString(name) && !incidental {
				o.note(fact{sort: labelValue, owner: name, within: pair.name, name: pair.value}, "")
			}
		}
	}
}

type label struct{ name, value string }

// scrape is Karpenter's own metrics, without their values. That of an existing cluster has no help and no types.
type scrape struct {
	samples     map[string]map[label]bool
	help, types map[string]string
}

func parseScrape(text string) (scrape, error) {
	s := scrape{samples: map[string]map[label]bool{}, help: map[string]string{}, types: map[string]string{}}
	var samples strings.Builder
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "# HELP "); ok {
			name, help, _ := strings.Cut(rest, " ")
			s.help[name] = help
		} else if rest, ok := strings.CutPrefix(strings.TrimSpace(line), "# TYPE "); ok {
			name, kind, _ := strings.Cut(rest, " ")
			s.types[name] = kind
		} else if ownMetric.MatchString(line) && !strings.Contains(line, "_bucket{") {
			samples.WriteString(line) // a histogram's _count has the labels of its many buckets
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(samples.String()))
	for sample, family := range families {
		s.samples[sample] = map[label]bool{}
		for _, series := range family.GetMetric() {
			for _, pair := range series.GetLabel() {
				if pair.GetName() != model.QuantileLabel {
					s.samples[sample][label{pair.GetName(), pair.GetValue()}] = true
				}
			}
		}
	}
	return s, err
}

// description has the type too, as Karpenter gives one help text to the gauge of a wait and the histogram of its end.
func (s scrape) description(name string) string {
	if s.help[name] == "" {
		return ""
	}
	return s.types[name] + " " + s.help[name]
}

// metricOf folds the samples of a histogram or summary into one name. For a _count that the scrape lacks, there is no telling.
func (s scrape) metricOf(sample string) (name string, known bool) {
	suffixes := []string{"_sum", "_count"}
	for _, suffix := range suffixes {
		if name, cut := strings.CutSuffix(sample, suffix); cut {
			if !slices.ContainsFunc(suffixes, func(suffix string) bool { return s.samples[name+suffix] == nil }) {
				return name, true
			}
			return sample, s.samples[sample] != nil
		}
	}
	return sample, true
}
