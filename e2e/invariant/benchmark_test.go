package invariant_test

import (
	"fmt"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/invariant"
)

// rollout is a lawful history of at least this many records, in which every node of one pool is replaced in waves of a tenth.
// Its nodes, pods and PDBs all grow with its length, so a check that scans any of them for each record would show.
func rollout(records int) *history.History {
	const podsPerNode, recordsPerNode = 8, 95
	type group struct {
		old, next *machine
		pods      []*corev1.Pod
		pdb       *policyv1.PodDisruptionBudget
	}
	w := newWorld()
	groups := make([]group, (records/recordsPerNode/10+1)*10)
	w.reserve("r", 2*len(groups))
	w.budgets(budget("10%"))
	for i := range groups {
		g, app := &groups[i], strconv.Itoa(i)
		g.old, g.pdb = w.initialize(w.launch("r")), w.pdb(app, 1)
		for range podsPerNode {
			g.pods = append(g.pods, w.pod(g.old, app))
		}
	}
	for size := len(groups) / 10; len(groups) > 0; groups = groups[size:] {
		w.Wait(long)
		for i := range groups[:size] {
			w.disrupt(groups[i].old, drifted)
			groups[i].next = w.replacement()
		}
		for _, g := range groups[:size] {
			w.initialize(g.next)
			w.deleteClaim(g.old, karpenter)
			for _, pod := range g.pods {
				w.evict(pod, karpenter, g.pdb)
				w.Event(pod, karpenter, "Evicted", "Evicted pod: Drifted")
				w.Remove(pod)
				w.pod(g.next, pod.Labels["app"])
				w.allow(g.pdb, 1)
			}
			w.finish(g.old)
		}
	}
	w.Settle()
	return w.History
}

func BenchmarkCheck(b *testing.B) {
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprintf("records=%d", records), func(b *testing.B) {
			h := rollout(records)
			b.ReportAllocs()
			for b.Loop() {
				if found := invariant.Check(h); len(found) > 0 {
					b.Fatal(sentences(found[:1]))
				}
			}
			length := float64(len(h.Records()))
			b.ReportMetric(length, "records")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/length, "ns/record")
		})
	}
}
