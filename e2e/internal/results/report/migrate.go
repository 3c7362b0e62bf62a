package report

import (
	"slices"
	"strings"

	"github.com/samber/lo"
)

// releaseSkips begin the reasons by which results without skippedFor tell that cause. They are part of that format, and never reworded.
var releaseSkips = []string{"is for Karpenter ", "needs the feature gate "}

// migrate fills in what stored results may lack.
func (r Run) migrate() {
	for i, result := range r.Specs {
		if result.Status == Skipped && result.SkippedFor == "" {
			forRelease := slices.ContainsFunc(releaseSkips, func(prefix string) bool { return strings.HasPrefix(result.Reason, prefix) })
			r.Specs[i].SkippedFor = lo.Ternary(forRelease, ForRelease, ForCluster)
		}
	}
}

// logsOfUnlistedRun names the logs that each attempt has in a folder without a list of its files.
func (r Run) logsOfUnlistedRun() []string {
	if r.Shared() {
		return nil
	}
	common := []string{"audit.log", "etcd.log", "karpenter.log", "kube-apiserver.log", "kube-controller-manager.log", "kube-scheduler.log", "kwok.log"}
	further := map[string][]string{"kind": {"kubelet.log", "containerd.log"}, "aws": {"aws.log"}}
	return slices.Concat(common, further[r.Cluster], further[r.Provider])
}
