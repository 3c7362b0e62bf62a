package check

import (
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check/placement"
)

var (
	expiryBlockedByPDB = newRule("expire-without-tgp", Warning, "expiration/stalls-without-tgp")
	expiryBlockedByPod = newRule("expire-without-tgp", Warning, "expiration/ignores-do-not-disrupt")

	_ = register(analyzer{order: 90, run: stalledExpiries})
)

// blocker is a workload whose pods cannot be evicted.
type blocker struct {
	*workload
	rule rule
	how  string
}

func blockersAmong(workloads []*workload) (blockers []blocker) {
	for _, w := range workloads {
		b := blocker{workload: w, rule: expiryBlockedByPDB}
		switch {
		// A drain neither evicts such a pod nor waits for it.
		case !w.hasKnownPlacement(), placement.Tolerates(&w.template.Spec, &karpv1.DisruptedNoScheduleTaint):
			continue
		// A duration in the annotation ends by itself.
		case w.template.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true":
			b.rule, b.how = expiryBlockedByPod, "is annotated do-not-disrupt"
		case w.blockedBy != nil:
			b.how = fmt.Sprintf("is under %s, which never allows an eviction", w.blockedBy.Object)
		case len(w.pdbs) > 1:
			b.how = fmt.Sprintf("cannot be evicted, as it is under both %s and %s", w.pdbs[0].Object, w.pdbs[1].Object)
		default:
			continue
		}
		blockers = append(blockers, b)
	}
	return blockers
}

func stalledExpiries(p *pass) {
	const path = "spec.template.spec.expireAfter"
	index, blockers := indexOf(p.pools), make([]*blocker, len(p.pools))
	for _, b := range blockersAmong(p.workloads) {
		for _, i := range index.Candidates(b.pod()) {
			if blockers[i] == nil && p.pools[i].CanRun(b.pod()) {
				blockers[i] = &b
			}
		}
	}
	for i, pool := range p.pools {
		if blockers[i] == nil || pool.node.ExpireAfter.Duration == nil || pool.node.TerminationGracePeriod != nil || !pool.isKnownValid(path, nodePath+"terminationGracePeriod") {
			continue
		}
		b, after := blockers[i], pool.Field(path).Text
		if after == "" {
			after = fmt.Sprintf("the default of %.0fh", pool.node.ExpireAfter.Hours())
		}
		p.report(b.rule.on(pool.Object, path, details{
			fmt.Sprintf("its nodes expire after %s with no terminationGracePeriod, and %s (%s) can run on them and %s", after, b.Object, b.Position, b.how),
			"an expired node takes no new pods, and goes on draining for as long as that pod stays",
			"set spec.template.spec.terminationGracePeriod to the longest that a drain may take",
		}))
	}
}
