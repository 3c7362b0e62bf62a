package invariant

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	kwokv1 "sigs.k8s.io/karpenter/kwok/apis/v1alpha1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/kube/metrics"
)

// gaugeRefresh is how long a NodePool's gauges may take: its status is counted every 5 s, and copied into them every 10 s.
const gaugeRefresh = 15 * time.Second

// priceRounding covers the six decimals of a price in a label.
const priceRounding = 1e-6

// poolTotals is what a NodePool's gauges should say.
type poolTotals struct {
	nodes, cpu, cost float64
	priced           bool
}

// judgeGauges compares the gauges that a scrape has with a cluster at rest.
func (r *run) judgeGauges(samples []metrics.Sample) {
	for _, s := range samples {
		r.judgeWaitingGauge(s)
	}
	if r.fleetChangedAt.Add(gaugeRefresh).After(r.horizon) || r.unlaunched() != nil || r.partial {
		return
	}
	totals := r.poolTotals()
	nodesShown, allKnown := map[string]float64{}, true
	for _, s := range samples {
		pool, resource := string(s.Labels["nodepool"]), s.Labels["resource_type"]
		switch total := totals[pool]; {
		case s.Name == "karpenter_nodes_allocatable" && resource == "cpu":
			nodesShown[pool]++
			allKnown = allKnown && r.existing[r.objectOf(s)] != nil
		case total == nil:
		case s.Name == "karpenter_nodepools_usage" && resource == "cpu":
			r.compareGauge(s, pool, total.cpu, "the CPUs of its nodes")
		case s.Name == "karpenter_nodepools_usage" && resource == "nodes":
			r.compareGauge(s, pool, total.nodes, "the number of its nodes")
		case s.Name == "karpenter_nodepools_cost_total" && total.priced && !r.kinds.Has("NodeOverlay"):
			r.compareGauge(s, pool, total.cost, "the price of its nodes")
		}
	}
	if r.settings["DISABLE_CLUSTER_STATE_OBSERVABILITY"] != "true" {
		for _, pool := range slices.Sorted(maps.Keys(totals)) {
			series := metrics.Sample{Name: "the series of karpenter_nodes_allocatable", Value: nodesShown[pool]}
			r.compareGauge(series, pool, totals[pool].nodes, "the number of its nodes")
		}
		r.judgeNodeCount(samples, allKnown)
	}
}

func (r *run) compareGauge(s metrics.Sample, pool string, want float64, what string) {
	if math.Abs(s.Value-want) > priceRounding*float64(1+len(r.live)) {
		r.reportMetric(GaugesAgree, s, r.pools[pool].change.Ref, fmt.Sprintf("for NodePool %s to come to %s, which is %.6g", pool, what, want),
			fmt.Sprintf("it came to %.6g when no node had changed for %.0fs", s.Value, r.now.Sub(r.fleetChangedAt).Seconds()))
	}
}

// judgeNodeCount is for a history that has all Nodes, which on kind it does not. Karpenter counts a NodeClaim and its Node as one.
func (r *run) judgeNodeCount(samples []metrics.Sample, allKnown bool) {
	ids := sets.KeySet(r.nodes)
	for _, m := range r.live {
		ids.Insert(m.claim.Status.ProviderID)
	}
	withoutID := lo.CountBy(lo.Keys(r.existing), func(ref history.Ref) bool { return ref.Kind == "Node" }) != len(r.nodes)
	s, found := lo.Find(samples, func(s metrics.Sample) bool { return s.Name == "karpenter_cluster_state_node_count" })
	if found && allKnown && !withoutID && int(s.Value) != len(ids) {
		r.reportMetric(GaugesAgree, s, r.class, fmt.Sprintf("to be the number of nodes, which is %d", len(ids)),
			fmt.Sprintf("it was %v when no node had changed for %.0fs", s.Value, r.now.Sub(r.fleetChangedAt).Seconds()))
	}
}

// poolTotals leaves out a NodePool with a node that is starting, leaving or unclaimed, which releases count in different ways.
func (r *run) poolTotals() map[string]*poolTotals {
	totals := map[string]*poolTotals{}
	for name, p := range r.pools {
		if p.change != nil && p.deletedAt.IsZero() {
			totals[name] = &poolTotals{priced: true}
		}
	}
	for _, m := range r.live {
		total := totals[m.pool.name]
		if total == nil || m.node == nil || !m.claim.Status.Conditions.isTrue(karpv1.ConditionTypeInitialized) || m.leaving() {
			delete(totals, m.pool.name)
			continue
		}
		price, priced := m.price()
		total.nodes, total.cost, total.priced = total.nodes+1, total.cost+price, total.priced && priced
		total.cpu += decode[corev1.Node](m.node.change).Status.Capacity.Cpu().AsApproximateFloat64()
	}
	for id, node := range r.nodes {
		if m := r.claimed[id]; m == nil || m.gone {
			delete(totals, node.Metadata.Labels[karpv1.NodePoolLabelKey])
		}
	}
	return totals
}

func (m *machine) leaving() bool {
	return m.disruption != nil || m.claim.Metadata.deleting() || m.node != nil && m.node.Metadata.deleting()
}

// price is known only on the kwok provider, which puts it in a label.
func (m *machine) price() (_ float64, known bool) {
	price, err := strconv.ParseFloat(m.claim.Metadata.Labels[kwokv1.NodeViewerLabelKey], 64)
	return price, err == nil
}

var waitingGauge = regexp.MustCompile(`^karpenter_pods_\w*(unbound|unstarted|undecided)_time_seconds$`)

// judgeWaitingGauge wants a pod that has ended not to count as waiting.
func (r *run) judgeWaitingGauge(s metrics.Sample) {
	if !waitingGauge.MatchString(s.Name) {
		return
	}
	p := r.podsByName[nameOf(r.objectOf(s))]
	if p != nil && !p.change.Gone() && !p.endedAt.IsZero() && p.endedAt.Add(seriesRefresh).Before(r.horizon) {
		r.reportMetric(GaugesAgree, s, p.ref, "to have no series for a pod that has ended", fmt.Sprintf("%s had ended %.0fs before, and still had one", p.ref, r.now.Sub(p.endedAt).Seconds()))
	}
}
