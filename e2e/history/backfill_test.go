package history

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

const expired = `{"kind":"Status","code":410,"message":"too old resource version"}`

func (api *unreliableAPI) setPast(revisions map[string]string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.past = revisions
}

func TestUpgradeRecoversWhatAnExpiredWatchLost(t *testing.T) {
	api := recordWith(t, Options{Upgraded: true})
	api.Eventually(api.resumedAt).Should(Receive(Equal("10")))
	api.setPast(map[string]string{
		"10": pod("a", 5),
		"11": pod("a", 11),
		"12": pod("a", 11) + "," + pod("brief", 12),
		"13": pod("a", 11) + "," + pod("brief", 12), // another kind's revision
		"14": pod("a", 11),
		"15": pod("a", 15),
	})
	api.setList(15, pod("a", 15))
	api.deliver("ERROR", expired)
	api.Eventually(api.resumedAt).Should(Receive(Equal("15")))

	var changes []string
	for _, record := range api.recorder.Stop().Records() {
		changes = append(changes, fmt.Sprint(record.Change.Type, " ", record.Change.Ref.Name, " ", record.Change.Version))
	}
	api.Expect(changes).To(Equal([]string{"ADDED a 5", "MODIFIED a 11", "ADDED brief 12", "DELETED brief 14", "MODIFIED a 15"}))
}

func TestABackfillBeginsAtTheLastSync(t *testing.T) {
	api := recordWith(t, Options{Upgraded: true})
	api.Eventually(api.resumedAt).Should(Receive(Equal("10")))
	api.setList(90_000, pod("a", 5))
	api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())
	api.setPast(map[string]string{"90000": pod("a", 5), "90001": pod("a", 90_001)})
	api.setList(90_001, pod("a", 90_001))
	api.deliver("ERROR", expired)
	api.Eventually(api.resumedAt).Should(Receive(Equal("90001")))
	api.Expect(api.recorder.Stop().Latest(Ref{UID: "a"}).Version).To(BeEquivalentTo(90_001))
}

func TestWhatCannotBeReadBackIsAGapInAnUpgradeToo(t *testing.T) {
	for name, newest := range map[string]int{"compacted": 12, "too far": 11 + maxBackfill, "another etcd": 3} {
		t.Run(name, func(t *testing.T) {
			api := recordWith(t, Options{Upgraded: true})
			api.setList(newest, "")
			api.deliver("ERROR", expired)
			api.Expect(api.waitEnds()).To(MatchError(ErrGap))
		})
	}
}

func TestCallsAreRecordedOnceAndReadsAreNoRequests(t *testing.T) {
	api := record(t)
	entry := func(agent, stage, verb, target, annotations string) {
		api.audit(fmt.Sprintf(`{"userAgent":%q,"stage":%q,"verb":%q,"objectRef":{%s},"annotations":{%s}}`, agent, stage, verb, target, annotations))
	}
	const beta, pods = `"apiGroup":"policy","apiVersion":"v1beta1","resource":"poddisruptionbudgets"`, `"apiVersion":"v1","resource":"pods"`
	for range 2 {
		entry("karpenter/v1", "ResponseStarted", "watch", beta, "")
		entry("karpenter/v1", "ResponseComplete", "watch", beta, `"k8s.io/deprecated":"true","k8s.io/removed-release":"1.25"`)
	}
	entry("karpenter/v1", "ResponseComplete", "update", `"apiGroup":"coordination.k8s.io","apiVersion":"v1","resource":"leases"`, "")
	entry("kubectl/v1", "ResponseComplete", "list", pods, "")
	entry("kubectl/v1", "ResponseComplete", "list", `"apiVersion":"v1","resource":"endpoints"`, `"k8s.io/deprecated":"true"`)
	api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())

	var calls []Call
	for _, record := range api.recorder.Stop().Records() {
		api.Expect(record.Request).To(BeNil())
		if record.Call != nil {
			calls = append(calls, *record.Call)
		}
	}
	api.Expect(calls).To(ConsistOf(
		Call{ByKarpenter: true, Verb: "watch", API: "policy/v1beta1/poddisruptionbudgets", Open: true},
		Call{ByKarpenter: true, Verb: "watch", API: "policy/v1beta1/poddisruptionbudgets", Deprecated: true, RemovedIn: "1.25"},
		Call{ByKarpenter: true, Verb: "update", API: "coordination.k8s.io/v1/leases"},
		Call{Verb: "list", API: "v1/endpoints", Deprecated: true}))
}
