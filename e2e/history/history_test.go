package history_test

import (
	"bytes"
	"flag"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestChangesAreOrderedByVersionWhateverTheirArrival(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		versions := rapid.SliceOfDistinct(rapid.Uint64Range(1, 1000), rapid.ID).Draw(t, "versions")
		h := history.New(time.Time{})
		for i, version := range versions {
			arrival := time.Unix(int64(i), 0)
			h.Append(history.Record{Time: arrival, Change: &history.Change{Version: version}})
			h.Append(history.Record{Time: arrival, Step: "step"})
		}
		records := h.Records()
		var ordered []uint64
		for _, record := range records {
			if record.Change != nil {
				ordered = append(ordered, record.Change.Version)
			}
		}
		inTime := slices.IsSortedFunc(records, func(a, b history.Record) int { return a.Time.Compare(b.Time) })
		if len(records) != 2*len(versions) || !inTime || !slices.Equal(ordered, slices.Sorted(slices.Values(versions))) {
			t.Fatalf("got %v", records)
		}
	})
}

func TestVersionsOutrankArrivalTimes(t *testing.T) {
	g := NewWithT(t)
	mark := history.Mark{Version: 10, Time: time.Unix(100, 0)}
	early, late := time.Unix(99, 0), time.Unix(101, 0)
	g.Expect(history.Record{Time: late, Change: &history.Change{Version: 9}}.After(mark)).To(BeFalse())
	g.Expect(history.Record{Time: early, Change: &history.Change{Version: 10}}.After(mark)).To(BeTrue())
	g.Expect(history.Record{Time: early, Request: &history.Request{Answered: early}}.After(mark)).To(BeFalse())
	g.Expect(history.Record{Time: early, Request: &history.Request{Answered: late}}.After(mark)).To(BeTrue())
}

func TestRequestsGoToThePodThatHadTheName(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	first := &corev1.Pod{ObjectMeta: historytest.Meta("db-0")}
	b.Put(first)
	b.Evict(first, "karpenter", http.StatusCreated)
	gone := b.Remove(first)
	second := first.DeepCopy()
	second.UID, second.CreationTimestamp = "second", metav1.NewTime(gone.Time.Add(time.Second))
	b.Put(second)
	b.Evict(second, "karpenter", http.StatusTooManyRequests)

	g.Expect(b.History.Requests(history.RefOf(first))).To(ConsistOf(HaveField("Request.Code", int32(http.StatusCreated))))
	g.Expect(b.History.Requests(history.RefOf(second))).To(ConsistOf(HaveField("Request.Code", int32(http.StatusTooManyRequests))))
}

// The file in testdata is from a real run, cut down. It must open, unchanged, in every later release.
func TestSchemaVersion1OpensWhole(t *testing.T) {
	g := NewWithT(t)
	stored, err := os.ReadFile("testdata/v1.jsonl")
	g.Expect(err).NotTo(HaveOccurred())
	h, err := history.Read(bytes.NewReader(stored))
	g.Expect(err).NotTo(HaveOccurred())

	ref := h.Objects("NodeClaim")[0]
	g.Expect(history.As[*karpv1.NodeClaim](h.Latest(ref))).To(HaveField("Spec.NodeClassRef.Name", "default"))
	g.Expect(h.Requests(ref)).NotTo(BeEmpty())
	g.Expect(h.Events(ref)).NotTo(BeEmpty())
	var rewritten bytes.Buffer
	g.Expect(h.Write(&rewritten)).To(Succeed())
	g.Expect(rewritten.String()).To(Equal(string(stored)))
}

func TestDamagedFileGivesWhatItCan(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	for _, name := range []string{"a", "b", "c"} {
		b.Put(&corev1.Pod{ObjectMeta: historytest.Meta(name)})
	}
	var file bytes.Buffer
	g.Expect(b.History.Write(&file)).To(Succeed())
	lines := strings.SplitAfter(file.String(), "\n")

	for name, damaged := range map[string]string{"cut between lines": strings.Join(lines[:3], ""), "cut within a line": strings.Join(lines[:3], "") + lines[3][:20]} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			h, err := history.Read(strings.NewReader(damaged))
			g.Expect(err).To(MatchError(ContainSubstring("damaged after 2 of its 3 records")))
			g.Expect(h.Objects("Pod")).To(HaveLen(2))
		})
	}
	_, err := history.Read(strings.NewReader(`{"schemaVersion":2}`))
	g.Expect(err).To(MatchError(ContainSubstring("schemaVersion 2")))
	_, err = history.Read(strings.NewReader(""))
	g.Expect(err).To(MatchError(ContainSubstring("not a history")))
}

func TestAnEventWithoutAUIDIsAboutTheObjectThatHadTheName(t *testing.T) {
	g, b := NewWithT(t), historytest.New()
	first, second := &corev1.Pod{ObjectMeta: historytest.Meta("pod")}, &corev1.Pod{ObjectMeta: historytest.Meta("pod")}
	second.UID += "-again"
	nameOnly := first.DeepCopy()
	nameOnly.UID = ""
	b.Put(first)
	b.Event(first, "karpenter", "Nominated", "")
	b.Remove(first)
	b.Event(nameOnly, "karpenter", "Evicted", "")
	b.Put(second)
	g.Expect(b.History.Events(history.RefOf(first))).To(HaveLen(2))
	g.Expect(b.History.Events(history.RefOf(second))).To(BeEmpty())
	b.Event(nameOnly, "karpenter", "Evicted", "")
	g.Expect(b.History.Events(history.RefOf(first))).To(HaveLen(2))
	g.Expect(b.History.Events(history.RefOf(second))).To(HaveLen(1))
}
