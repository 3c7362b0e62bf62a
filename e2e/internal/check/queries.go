package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/VictoriaMetrics/metricsql"
	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	"golang.org/x/mod/semver"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/release/metric"
)

const metricsManual = "https://karpenter.sh/docs/reference/metrics/"

var (
	metricLabelRenamed = newRule("metric-label-renamed", Warning, "metrics/reason-label-case")
	metricRenamed      = newRule("metric-renamed", Warning, "metrics/renamed")
	metricMissing      = newRule("metric-missing", Warning, metricsManual)

	_ = register(analyzer{order: 30, run: staleQueries})
)

const (
	metricPrefix = "karpenter_"
	// runtimePrefix is that of the metrics of any controller, which are Karpenter's where they name one of its own.
	runtimePrefix = "controller_runtime_"
)

func hasQueries(o manifest.Object) bool {
	return o.Kind == manifest.RuleFile || slices.Contains([]string{"PrometheusRule", "VMRule"}, o.Kind.Kind) || len(queriesIn(o, "")) > 0
}

// queryKeys are what rules, dashboards, autoscalers and analyses call a query.
var queryKeys = []string{"expr", "query", "definition", "expression", "promql"}

// queriesIn finds those that name a metric of Karpenter's, at any depth, and in a dashboard or a rule file that is kept as a string.
func queriesIn(o manifest.Object, key string) (queries []manifest.Object) {
	switch value := o.Text(""); {
	case value == "":
		for inner, part := range o.Parts() {
			if inner != "annotations" && inner != "userData" && inner != "status" {
				queries = append(queries, queriesIn(part, inner)...)
			}
		}
	case !strings.Contains(value, metricPrefix) && !strings.Contains(value, "nodeclass."):
	case slices.Contains(queryKeys, key):
		return []manifest.Object{o}
	case strings.Contains(value, "\n") || strings.HasPrefix(value, "{"):
		documents, _ := o.Embedded() // most strings are no document
		for _, document := range documents {
			if document.Text("") == "" {
				queries = append(queries, queriesIn(document, "")...)
			}
		}
	}
	return queries
}

const quoted = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`"

// queryToken is a comment, a string, or what may be a selector. Selectors are parsed one by one, so that a placeholder
// or a newer function elsewhere in a query hides none of them.
var queryToken = regexp.MustCompile(`#.*|` + quoted + `|(?:[A-Za-z_:][\w:]*\s*)?\{(?:#.*|` + quoted + "|[^{}()#\"'`])*" + `\}|[A-Za-z_:][\w:]*`)

func staleQueries(p *pass) {
	// A recording rule may keep an old name alive.
	recorded := map[string]bool{}
	for _, s := range p.subjects {
		for _, group := range s.At(lo.Ternary(s.Has("groups"), "groups", "spec.groups")).Parts() {
			for _, rule := range group.At("rules").Parts() {
				recorded[rule.Text("record")] = true
			}
		}
	}
	eachObject(func(p *pass, s *subject) (findings []Finding) {
		for _, query := range queriesIn(s.Object, "") {
			selectors := selectorsIn(query.Text(""))
			for _, filters := range selectors {
				rule, d := staleName(filters[0].Value, selectors, p.karpenter)
				if d.message == "" {
					rule, d = staleValue(filters, selectors, p.karpenter)
				}
				if d.message != "" && !recorded[filters[0].Value] {
					findings = append(findings, rule.within(s.Object, query.Field("").Position, d))
				}
			}
		}
		return lo.Uniq(findings)
	})(p)
}

// selectorsIn returns the filters of each of Karpenter's metrics in a query. The metric's name comes first.
func selectorsIn(query string) (selectors [][]metricsql.LabelFilter) {
	for _, token := range queryToken.FindAllString(query, -1) {
		if !strings.Contains(token, metricPrefix) && !strings.HasPrefix(token, runtimePrefix) {
			continue
		}
		parsed, err := metricsql.Parse(token)
		// A dashboard's variable may stand for a whole filter.
		if name, _, _ := strings.Cut(token, "{"); err != nil {
			parsed, _ = metricsql.Parse(name) // what does not parse is not a selector
		}
		if selector, ok := parsed.(*metricsql.MetricExpr); ok {
			for _, filters := range selector.LabelFilterss {
				if len(filters) > 0 && filters[0].Label == "__name__" && !filters[0].IsNegative && (strings.HasPrefix(filters[0].Value, metricPrefix) || strings.HasPrefix(token, runtimePrefix)) {
					selectors = append(selectors, filters)
				}
			}
		}
	}
	return selectors
}

const noSeries = "the query finds no series, so an alert on it never fires"

// staleName is silent if the query has the new name too, as it then works on both sides of an upgrade.
func staleName(series string, query [][]metricsql.LabelFilter, karpenter string) (rule, details) {
	name, suffix, known := metric.Split(series)
	missing := fmt.Sprintf("Karpenter %s has no metric %s", karpenter, name)
	has := func(wanted func(string) bool) bool {
		return slices.ContainsFunc(query, func(filters []metricsql.LabelFilter) bool { return wanted(filters[0].Value) })
	}
	if !known {
		// Other providers and programs have metrics with the same prefix, so only a near miss is a mistake.
		if meant, near := lo.Find(metric.Of(karpenter), func(other string) bool { return levenshtein.ComputeDistance(name, other) == 1 }); near {
			return metricMissing, details{missing, noSeries, "write " + meant}
		}
		return rule{}, details{}
	}
	first, last := metric.Span(name)
	switch now := metric.Successor(name, karpenter); {
	case metric.Exists(name, karpenter), now != "" && has(func(other string) bool { return other == now+suffix }):
	case now != "":
		return metricRenamed, details{missing, noSeries, "write " + now + suffix}
	case semver.Compare(karpenter, "v"+first) >= 0:
		return metricMissing, details{missing + "; the last that had it was " + last, noSeries, "remove it, or use another metric"}
	case !has(func(other string) bool { return metric.Successor(other, "v"+last) == name }):
		return metricMissing, details{missing + "; it comes with " + first, noSeries, "use it only after that upgrade"}
	}
	return rule{}, details{}
}

func staleValue(filters []metricsql.LabelFilter, query [][]metricsql.LabelFilter, karpenter string) (rule, details) {
	name, _, _ := metric.Split(filters[0].Value)
	for _, change := range metric.Changes(name, karpenter) {
		selects := func(value string) func(metricsql.LabelFilter) bool {
			return func(filter metricsql.LabelFilter) bool { return filter.Label == change.Label && matches(filter, value) }
		}
		filter, stale := lo.Find(filters, selects(change.Was))
		// A pattern for any value, or a second selector for the new one, still works.
		works := func(other []metricsql.LabelFilter) bool {
			return other[0].Value == filters[0].Value && slices.ContainsFunc(other, selects(cmp.Or(change.Now, "multi")))
		}
		if !stale || slices.ContainsFunc(query, works) {
			continue
		}
		d := details{
			fmt.Sprintf("%s has %s=%q in Karpenter %s, and the query has %s", name, change.Label, change.Now, karpenter, filter.AppendString(nil)),
			lo.Ternary(filter.IsNegative, "the query no longer leaves those series out", "the query misses those series, so an alert on them never fires"),
			fmt.Sprintf(`write %q, or match both values, as in "%s|%s" with =~ or !~`, change.Now, change.Was, change.Now),
		}
		if change.Now == "" {
			d.message, d.fix = fmt.Sprintf("%s no longer has %s=%q in Karpenter %s", name, change.Label, change.Was, karpenter), change.Advice
		}
		return metricLabelRenamed.shownBy(cmp.Or(change.Spec, upgradeGuide)), d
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
