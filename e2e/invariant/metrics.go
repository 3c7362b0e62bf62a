package invariant

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
)

// seriesRefresh is how often Karpenter rebuilds its series for nodes. It deletes the others as their objects go.
const seriesRefresh = 5 * time.Second

// scrapes remembers the previous scrape of Karpenter's present process.
type scrapes struct {
	scrapedAt                        time.Time
	processStart                     float64
	counters                         map[string]float64
	changesAtScrape, objectsAtScrape int
	// reportedMetrics has each rule and metric that is reported already, as every later scrape would repeat it.
	reportedMetrics map[[2]string]bool
}

var (
	countOrDuration = regexp.MustCompile(`^(karpenter|operator)_\w*_(seconds|count|total|depth|usage|disruptions|budgets|nodes|requests|limits|allocatable|percent)$`)
	operatorMetric  = regexp.MustCompile(`^operator_(node|nodeclaim|nodepool|\w*nodeclass|capacitybuffer)_`)
)

func (r *run) judgeScrape(scrape string) {
	samples, _ := metrics.Samples([]byte(scrape)) // what does not parse is not judged
	if len(samples) == 0 {
		return
	}
	// On someone else's cluster only this shows a restart.
	started, _ := lo.Find(samples, func(s metrics.Sample) bool { return s.Name == "process_start_time_seconds" })
	if math.Abs(started.Value-r.processStart) > 1 || r.counters == nil {
		r.scrapes = scrapes{processStart: started.Value, reportedMetrics: map[[2]string]bool{}}
	}
	r.judgeCounters(samples)
	for _, s := range samples {
		r.judgeSign(s)
		if s.Type == dto.MetricType_GAUGE {
			r.judgeLifetime(s)
		}
	}
	r.judgeGauges(samples)
	r.scrapedAt, r.changesAtScrape, r.objectsAtScrape = r.now, r.changes, len(r.existing)
}

func (r *run) reportMetric(rule string, s metrics.Sample, subject history.Ref, expected, observed string) {
	if key := [2]string{rule, s.Name}; !r.reportedMetrics[key] {
		r.reportedMetrics[key] = true
		r.reportSentence(r.at, rule, subject, s.Name+" "+expected, observed)
	}
}

// judgeSign lets a duration be negative by the lag, as Karpenter subtracts its own times from Kubernetes', which are in whole seconds.
func (r *run) judgeSign(s metrics.Sample) {
	least := -1e-9
	if strings.HasSuffix(s.Name, "_seconds") {
		least = -r.lag.Seconds() * float64(max(s.Count, 1))
	}
	if s.Value < least && countOrDuration.MatchString(s.Name) {
		r.reportMetric(NotNegative, s, r.class, "never to be negative", fmt.Sprintf("it was %.6g for %s", s.Value, s.Labels))
	}
}

func (r *run) judgeCounters(samples []metrics.Sample) {
	counters, runs := map[string]float64{}, map[string]float64{}
	for _, s := range samples {
		if s.Type == dto.MetricType_GAUGE {
			continue
		}
		series, value := s.String(), lo.Ternary(s.Type == dto.MetricType_COUNTER, s.Value, float64(s.Count))
		before := r.counters[series]
		counters[series] = value
		switch {
		case value < before:
			r.reportMetric(CountersRise, s, r.class, "never to fall while Karpenter runs", fmt.Sprintf("it went from %v to %v for %s", before, value, s.Labels))
		case s.Name == "controller_runtime_reconcile_total":
			runs[string(s.Labels["controller"])] += value - before
		case s.Name == "controller_runtime_reconcile_panics_total" && value > before && !r.partial:
			r.reportPanic(fmt.Sprintf("%s was %v", s, value))
		}
	}
	if r.counters != nil {
		r.judgeReconciles(runs)
	}
	r.counters = counters
}

func (r *run) judgeLifetime(s metrics.Sample) {
	name := r.objectOf(s)
	if gone, is := r.goneAt[name]; is && gone.Add(seriesRefresh).Before(r.horizon) {
		r.reportMetric(NoStaleSeries, s, r.class, "to have no series for a "+name.Kind+" that is gone",
			fmt.Sprintf("%s had been gone for %.0fs, and it still had %s", name, r.now.Sub(gone).Seconds(), s.Labels))
	}
}

// objectOf names the object that a gauge's series is about, if its labels tell.
func (r *run) objectOf(s metrics.Sample) history.Ref {
	label := func(name model.LabelName) string { return string(s.Labels[name]) }
	switch owner := operatorMetric.FindStringSubmatch(s.Name); {
	case strings.HasPrefix(s.Name, "karpenter_nodes_"):
		return history.Ref{Kind: "Node", Name: label("node_name")}
	case strings.HasPrefix(s.Name, "karpenter_pods_") && label("name") != "":
		return history.Ref{Kind: "Pod", Namespace: label("namespace"), Name: label("name")}
	case owner != nil:
		kind, _ := lo.Find(r.kinds.UnsortedList(), func(kind string) bool { return strings.EqualFold(kind, owner[1]) })
		return history.Ref{Kind: kind, Namespace: label("namespace"), Name: label("name")}
	case label("kind") != "":
		return history.Ref{Kind: label("kind"), Namespace: label("namespace"), Name: label("name")}
	}
	return history.Ref{Kind: "NodePool", Name: label("nodepool")}
}
