package history

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/watch"
	"pgregory.net/rapid"
)

func changeOf(t *testing.T, kind, namespace, name string, version int, rest string) Record {
	t.Helper()
	change, err := NewChange(watch.Modified, kind, fmt.Appendf(nil,
		`{"metadata": {"namespace": %q, "name": %q, "uid": "uid-%[2]s", "resourceVersion": "%d"%s}`, namespace, name, version, rest))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return Record{Change: change}
}

func TestScopeHoldsAllThatIsOursInAnyOrderOfArrival(t *testing.T) {
	const plain, labelled = `}`, `, "labels": {"ours": "yes"}}`
	about := func(name string) string { return `}, "involvedObject": {"uid": "uid-` + name + `"}` }
	request := func(kind, namespace, name string) Record {
		return Record{Request: &Request{Object: Ref{Kind: kind, Namespace: namespace, Name: name}}}
	}
	// Each source keeps its own order.
	ours := [][]Record{
		{changeOf(t, "Node", "", "node", 1, plain), changeOf(t, "Node", "", "node", 2, labelled), changeOf(t, "Node", "", "node", 3, plain)},
		{changeOf(t, "NodeClaim", "", "claim", 4, labelled)},
		{changeOf(t, "Event", "default", "event", 5, about("node")), changeOf(t, "Event", "default", "event", 6, about("node"))},
		{changeOf(t, "ConfigMap", "plumbline-cloud", "uid-claim", 7, plain)},
		{changeOf(t, "Pod", "spec", "pod", 8, plain)},
		{request("Node", "", "node"), request("replicasets", "spec", "app")},
	}
	theirs := [][]Record{
		{changeOf(t, "Node", "", "other", 9, plain), changeOf(t, "Pod", "default", "theirs", 10, plain), changeOf(t, "Event", "default", "news", 11, about("other"))},
		{changeOf(t, "ConfigMap", "plumbline-cloud", "uid-other", 12, plain), request("Node", "", "other"), request("Pod", "default", "pod")},
	}
	rapid.Check(t, func(rt *rapid.T) {
		s := newScope(func(ref Ref, labels map[string]string) bool { return ref.Namespace == "spec" || labels["ours"] != "" })
		h, sources := New(time.Time{}), slices.Concat(ours, theirs)
		for len(sources) > 0 {
			i := rapid.IntRange(0, len(sources)-1).Draw(rt, "source")
			for _, passed := range s.pass(sources[i][0]) {
				h.Append(passed)
			}
			sources[i] = sources[i][1:]
			if len(sources[i]) == 0 {
				sources = slices.Delete(sources, i, i+1)
			}
		}
		g := NewWithT(rt)
		g.Expect(h.records).To(ConsistOf(slices.Concat(ours...)))
		g.Expect(h.Versions(ours[0][0].Change.Ref)).To(Equal(ours[0]))
		g.Expect(h.Versions(ours[2][0].Change.Ref)).To(Equal(ours[2]))
	})
}

func TestEventFromAnotherEtcdIsPlacedByItsTime(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	early, edit, late := changeOf(t, "Event", "a", "early", 9000, `}`), changeOf(t, "Node", "", "node", 100, `}`), changeOf(t, "Event", "a", "late", 7, `}`)
	early.Change.Apart, late.Change.Apart = true, true
	early.Time, edit.Time, late.Time = start, start.Add(time.Second), start.Add(2*time.Second)
	g.Expect(early.After(edit.Mark(""))).To(BeFalse())
	g.Expect(late.After(edit.Mark(""))).To(BeTrue())

	h := New(start)
	h.Unaudited = true
	for _, record := range []Record{early, edit, late} {
		h.Append(record)
	}
	var file bytes.Buffer
	g.Expect(h.Write(&file)).To(Succeed())
	stored, err := Read(&file)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(stored.Unaudited).To(BeTrue())
	g.Expect(stored.Records()).To(HaveExactElements(HaveField("Change.Ref.Name", "early"), HaveField("Change.Ref.Name", "node"), HaveField("Change.Ref.Name", "late")))
}

func TestWordierAuditPolicyGivesEachWriteOnce(t *testing.T) {
	api := record(t)
	entry := `{"stage": %q, "verb": %q, "userAgent": "karpenter/v1.15.2", "user": {"username": "system:serviceaccount:any:name"},
		"requestReceivedTimestamp": "2026-01-01T00:00:00.000000Z", "objectRef": {"resource": "pods", "name": "a"}}`
	for _, logged := range [][2]string{{"ResponseComplete", "get"}, {"RequestReceived", "delete"}, {"ResponseComplete", "delete"}} {
		api.audit(strings.Join(strings.Fields(fmt.Sprintf(entry, logged[0], logged[1])), " "))
	}
	api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())
	h := api.recorder.Stop()
	api.Expect(h.Requests(h.Objects("Pod")[0])).To(ConsistOf(And(HaveField("Request.Verb", "delete"), HaveField("Request.User", KarpenterUser))))
}
