package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/labels"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Metrics cannot be watched, so unlike everything else they are polled.
const scrapeInterval = time.Second

// Metric selects the series of one of Karpenter's metrics that have all these labels.
type Metric struct {
	Name   string
	Labels map[string]string
}

func (m Metric) String() string {
	return m.Name + "{" + labels.Set(m.Labels).String() + "}"
}

// Of narrows a metric to the series of one pool, which leaves out what a shared cluster's other pools and earlier runs did.
func (m Metric) Of(pool *karpv1.NodePool) Metric { return m.With("nodepool", pool.Name) }

// With narrows a metric to the series with one more label.
func (m Metric) With(label, value string) Metric {
	m.Labels = labels.Merge(m.Labels, labels.Set{label: value})
	return m
}

// NodeClaimsDisrupted counts the claims that Karpenter has removed for a reason, such as "expired", since it started.
func NodeClaimsDisrupted(reason string) Metric {
	return Metric{Name: "karpenter_nodeclaims_disrupted_total", Labels: map[string]string{"reason": reason}}
}

// EligibleNodes is the number of nodes that Karpenter's last pass would have disrupted for a reason, budgets permitting.
func EligibleNodes(reason karpv1.DisruptionReason) Metric {
	return Metric{Name: "karpenter_voluntary_disruption_eligible_nodes", Labels: map[string]string{"reason": strings.ToLower(string(reason))}}
}

// AwaitMetric waits until a metric's series exist and add up to this value.
func (s *Scenario) AwaitMetric(ctx context.Context, metric Metric, want float64) {
	ginkgo.GinkgoHelper()
	s.awaitSum(ctx, metric, fmt.Sprint(want), func(sum float64) bool { return sum == want })
}

// AwaitMetricAtLeast waits until a metric's series exist and add up to this value or more.
func (s *Scenario) AwaitMetricAtLeast(ctx context.Context, metric Metric, least float64) {
	ginkgo.GinkgoHelper()
	s.awaitSum(ctx, metric, fmt.Sprint("at least ", least), func(sum float64) bool { return sum >= least })
}

// ReadMetric returns the sum of a metric's series now, and whether it has any.
func (s *Scenario) ReadMetric(ctx context.Context, metric Metric) (sum float64, exists bool) {
	ginkgo.GinkgoHelper()
	s.awaitSeries(ctx, metric, "", func(series metrics.Series) error {
		sum, exists = series.Sum(), len(series) > 0
		return nil
	})
	return sum, exists
}

func (s *Scenario) awaitSum(ctx context.Context, metric Metric, wanted string, accept func(float64) bool) {
	ginkgo.GinkgoHelper()
	s.awaitSeries(ctx, metric, fmt.Sprintf("%s to be %s", metric, wanted), func(series metrics.Series) error {
		if len(series) == 0 {
			return errors.New("there is no such series")
		}
		if !accept(series.Sum()) {
			return fmt.Errorf("it is %v", series.Sum())
		}
		return nil
	})
}

// AwaitDisruptionPasses waits until Karpenter has ended two disruption passes, so that one of them began after the call.
// It counts the passes of every reason: the counter for Drifted alone rises twice in each, once for static pools.
func (s *Scenario) AwaitDisruptionPasses(ctx context.Context) {
	ginkgo.GinkgoHelper()
	passes := Metric{Name: "karpenter_voluntary_disruption_decision_evaluation_duration_seconds_count"}
	var before metrics.Series
	s.awaitSeries(ctx, passes, "Karpenter to end two disruption passes", func(series metrics.Series) error {
		if before == nil {
			before = series
		}
		if len(series) == 0 {
			return errors.New("it has never ended one")
		}
		for key, count := range series {
			if ended := count - before[key]; ended < 2 {
				return fmt.Errorf("it has ended %v", ended)
			}
		}
		return nil
	})
}

func (s *Scenario) awaitSeries(ctx context.Context, metric Metric, expected string, check func(metrics.Series) error) {
	ginkgo.GinkgoHelper()
	s.require(Metrics)
	subject := s.lookAt(s.attempt.NodeClass)
	var recorded []byte
	timeout := reconcile.TimeoutOf(ctx)
	deadline := s.Now().Add(timeout)
	// The deadline is not the context's, so that it never cuts a scrape short.
	look := func(ctx context.Context) (done bool, _ error) {
		scrape, err := s.attempt.Cluster.KarpenterMetrics(ctx)
		if err != nil {
			return false, err
		}
		if lines := metrics.Lines(scrape, metric.Name); !bytes.Equal(lines, recorded) {
			recorded = lines
			s.attempt.Recorder.Add(history.Record{Time: s.Now(), Metrics: string(s.attempt.Isolation.RedactMetrics(lines))})
		}
		series, err := metrics.Select(recorded, metric.Name, metric.Labels)
		if err != nil {
			return false, err
		}
		if err = check(series); err != nil && s.Now().After(deadline) {
			return false, &reconcile.Failure{Subject: subject, Expected: expected, Observed: fmt.Errorf("after %s, %w", timeout, err), TimedOut: true}
		}
		return err == nil, nil
	}
	for {
		done, err := look(ctx)
		s.must(err)
		if done {
			return
		}
		s.must(s.attempt.Clock.Sleep(ctx, scrapeInterval))
	}
}

// Measure puts a figure into the results, for diff to report if it differs between two runs by more than its noise, such as 0.1 for a tenth.
func (s *Scenario) Measure(name string, value, noise float64) {
	ginkgo.GinkgoHelper()
	if name == "" || noise < 0 || math.IsNaN(value+noise) || math.IsInf(value+noise, 0) {
		s.must(mistake(fmt.Sprintf("the measurement %q needs a name, a finite value and a noise that is not negative, and has %v and %v", name, value, noise)))
	}
	s.attempt.Recorder.Add(history.Record{Time: s.Now(), Measurement: &history.Measurement{Name: name, Value: value, Noise: noise}})
}
