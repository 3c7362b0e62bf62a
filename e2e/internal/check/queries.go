package check

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

var (
	metricLabelRenamed = newRule("metric-label-renamed", Warning, "metrics/reason-label-case")
	metricRenamed      = newRule("metric-renamed", Warning, "metrics/renamed")

	_ = register(analyzer{order: 30, run: eachObject(staleQueries)})
)

var prometheusRule = schema.GroupKind{Group: "monitoring.coreos.com", Kind: "PrometheusRule"}

func hasQueries(kind schema.GroupVersionKind) bool {
	return kind == manifest.RuleFile || kind.GroupKind() == prometheusRule
}

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"

// queryToken is a comment, a string, or what may be a selector. Selectors are parsed one by one, so that a placeholder
// or a newer function elsewhere in a query hides none of them.
var queryToken = regexp.MustCompile(`#.*|` + quoted + `|(?:[A-Za-z_:][\w:]*\s*)?\{(?:#.*|` + quoted + "|[^{}()#\"'`])*" + `\}|[A-Za-z_:][\w:]*`)

func staleQueries(p *pass, s *subject) (findings []Finding) {
	if !hasQueries(s.Kind) {
		return nil
	}
	groups := "spec.groups"
	if s.Kind == manifest.RuleFile {
		groups = "groups"
	}
	for g := range s.Field(groups).Len {
		rules := fmt.Sprintf("%s[%d].rules", groups, g)
		for r := range s.Field(rules).Len {
			path := fmt.Sprintf("%s[%d].expr", rules, r)
			var inQuery []Finding
			for _, filters := range selectorsIn(s.Field(path).Text) {
				if rule, d := staleSelector(filters, p.karpenter); d.message != "" {
					inQuery = append(inQuery, rule.on(s.Object, path, d))
				}
			}
			findings = append(findings, lo.Uniq(inQuery)...)
		}
	}
	return findings
}

// selectorsIn returns the filters of each of Karpenter's metrics in a query. The metric's name comes first.
func selectorsIn(query string) (selectors [][]metricsql.LabelFilter) {
	if !strings.Contains(query, "karpenter_") {
		return nil
	}
	for _, token := range queryToken.FindAllString(query, -1) {
		if !strings.Contains(token, "karpenter_") {
			continue
		}
		parsed, _ := metricsql.Parse(token) // what does not parse is not a selector
		if selector, ok := parsed.(*metricsql.MetricExpr); ok {
			for _, filters := range selector.LabelFilterss {
				if len(filters) > 0 && filters[0].Label == "__name__" && !filters[0].IsNegative {
					selectors = append(selectors, filters)
				}
			}
		}
	}
	return selectors
}

func staleSelector(filters []metricsql.LabelFilter, karpenter string) (rule, details) {
	metric := filters[0].Value
	if now := release.RenamedMetric(metric, karpenter); now != "" {
		return metricRenamed, details{
			fmt.Sprintf("Karpenter %s has no metric %s", karpenter, metric),
			"the query finds no series, so an alert on it never fires",
			"write " + now,
		}
	}
	if !release.LowerCasesReason(metric, karpenter) {
		return rule{}, details{}
	}
	for _, filter := range filters {
		for _, reason := range voluntaryReasons {
			before, now := string(reason), strings.ToLower(string(reason))
			if filter.Label != "reason" || !matches(filter, before) || matches(filter, now) {
				continue
			}
			consequence := "the query misses that reason's series, so an alert on it never fires"
			if filter.IsNegative {
				consequence = "the query no longer leaves that reason's series out"
			}
			return metricLabelRenamed, details{
				fmt.Sprintf("%s has reason=%q in Karpenter %s, and the query has %s", metric, now, karpenter, filter.AppendString(nil)),
				consequence,
				fmt.Sprintf(`write the reason in lower case, or match both spellings, as in "(?i)%s" with =~ or !~`, now),
			}
		}
	}
	return rule{}, details{}
}

// matches ignores whether the filter is negated.
func matches(filter metricsql.LabelFilter, value string) bool {
	if !filter.IsRegexp {
		return filter.Value == value
	}
	pattern, err := metricsql.CompileRegexpAnchored(filter.Value)
	return err == nil && pattern.MatchString(value)
}
