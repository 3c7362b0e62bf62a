package history

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
)

func TestPackedHistoryReadsAndIsStoredAsAnyOther(t *testing.T) {
	g := NewWithT(t)
	start := time.Now()
	plain, small, p := New(start), New(start), &packer{}
	whole, kept := 0, 0
	for i := range 2*objectsPerSample + 1 {
		// The last is longer than a sample.
		object := fmt.Sprintf(`{"metadata":{"name":"pod-%d","uid":"%[1]d","resourceVersion":"%[1]d"},"spec":{"nodeName":%q},"status":{"message":%q}}`,
			i, fmt.Sprint("node-", i%7), strings.Repeat("what every pod has. ", 20+i/(2*objectsPerSample)*sampleBytes))
		for _, h := range []*History{plain, small} {
			change, err := NewChange(watch.Added, "Pod", []byte(object))
			g.Expect(err).NotTo(HaveOccurred())
			if h == small {
				p.pack(change)
				whole, kept = whole+len(object), kept+len(change.packed.data)+len(change.Object)
			}
			h.Append(Record{Time: start, Change: change})
		}
	}
	g.Expect(kept).To(BeNumerically("<", whole/4))

	for i, ref := range small.Objects("Pod") {
		g.Expect(small.Latest(ref).JSON()).To(Equal(plain.Latest(ref).Object))
		g.Expect(As[*corev1.Pod](small.Latest(ref))).To(HaveField("Spec.NodeName", fmt.Sprint("node-", i%7)))
		g.Expect(small.Latest(ref).Common().Name).To(Equal(ref.Name))
	}
	runtime.GC()
	first := small.Latest(small.Objects("Pod")[0])
	g.Expect(first.packed.common.Value()).To(BeNil(), "what was decoded is not kept")
	g.Expect(first.Common().Name).To(Equal("pod-0"))

	var want, got bytes.Buffer
	g.Expect(plain.Write(&want)).To(Succeed())
	g.Expect(small.Write(&got)).To(Succeed())
	g.Expect(bytes.Equal(got.Bytes(), want.Bytes())).To(BeTrue())
}
