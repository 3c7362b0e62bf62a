package report

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/historytest"
)

const hostile = "</script></pre></details>\"'><img src=x onerror=alert(1)>]]>```|[a](x)"

// drain is the file of a short history in which every name and message ends in suffix, and the failure in it.
func drain(t *testing.T, suffix string) (string, *results.Failure) {
	t.Helper()
	b := historytest.New()
	b.History.Append(history.Record{Time: b.History.Start, Step: "draining" + suffix})
	node := &corev1.Node{ObjectMeta: historytest.Meta("node" + suffix)}
	pod := &corev1.Pod{ObjectMeta: historytest.Meta("pod" + suffix), Spec: corev1.PodSpec{NodeName: node.Name}}
	b.Put(&karpv1.NodeClaim{ObjectMeta: historytest.Meta("claim" + suffix), Status: karpv1.NodeClaimStatus{NodeName: node.Name}})
	b.Put(node)
	b.Put(pod)
	b.Evict(pod, "karpenter"+suffix, http.StatusTooManyRequests)
	b.Event(pod, "karpenter", "Stuck"+suffix, "why"+suffix)
	gone := b.Remove(pod)
	b.History.Append(history.Record{Time: gone.Time, Teardown: &history.Teardown{}})
	b.Remove(node)
	var file strings.Builder
	NewWithT(t).Expect(b.History.Write(&file)).To(Succeed())
	return file.String(), &results.Failure{Time: gone.Time, Subject: history.RefOf(pod), Invariant: "pdb" + suffix}
}

// sample has an attempt of every sort, and writes the histories of the first two into dir.
func sample(t *testing.T, dir, suffix string) results.Run {
	t.Helper()
	file, failure := drain(t, suffix)
	issue := &results.Issue{Number: 42, Summary: "a bug" + suffix}
	run := results.Run{SchemaVersion: results.SchemaVersion, Karpenter: "v1" + suffix, Kubernetes: "v2", Cluster: "local", Provider: "kwok", Specs: []results.Result{
		{ID: "b/holds", Status: results.Passed, Caveat: "only so far" + suffix},
		{ID: "b/breaks", Status: results.Failed, Reason: "it went" + suffix, Explanation: "the explanation" + suffix + "\n", Failure: failure},
		{ID: "a/known", Status: results.KnownIssue, KnownIssue: issue, Explanation: "an old explanation", Failure: failure},
		{ID: "a/mended", Status: results.Passed, KnownIssue: issue},
		{ID: "a/skipped", Status: results.Skipped, Reason: "no GPU" + suffix, Caveat: "moot"},
		{ID: "c" + suffix + "/lost", Status: results.Errored, Reason: "interrupted" + suffix},
		{ID: "c" + suffix + "/too", Status: results.Errored, Reason: "interrupted" + suffix},
	}}
	for i := range run.Specs {
		run.Specs[i].Title, run.Specs[i].Folder = "Title"+suffix, fmt.Sprint("spec/", i)
	}
	put(t, filepath.Join(dir, "spec/0", HistoryFile), file)
	put(t, filepath.Join(dir, "spec/1", HistoryFile), file)
	return run
}

// finish ends a run in dir as the runner does.
func finish(t *testing.T, dir string, run results.Run) Published {
	t.Helper()
	g := NewWithT(t)
	folder, err := lockFolder(dir)
	g.Expect(err).NotTo(HaveOccurred())
	defer folder.Close()
	g.Expect(folder.Write(run)).To(Succeed())
	published, err := folder.Publish(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	return published
}

func get(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}

// cutOff ends the history in dir where a word first occurs.
func cutOff(t *testing.T, dir, word string) {
	t.Helper()
	before, _, _ := strings.Cut(get(t, dir, HistoryFile), word)
	put(t, filepath.Join(dir, HistoryFile), before)
}

func TestSummaryPutsTroubleFirst(t *testing.T) {
	dir := t.TempDir()
	finish(t, dir, sample(t, dir, ""))
	NewWithT(t).Expect(get(t, dir, summaryFile)).To(Equal(get(t, "testdata", "sample.md")))
}

func TestStaleIssueIsSaidEverywhere(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run := sample(t, dir, "")
	finish(t, dir, run)
	var printed strings.Builder
	g.Expect(Print(&printed, run)).To(Succeed())
	const notice = "passes although it is listed as known issue #42 for this release: remove the entry"
	g.Expect(printed.String()).To(And(ContainSubstring("a/mended "+notice), ContainSubstring("the explanation"), Not(ContainSubstring("an old explanation"))))
	g.Expect([]string{get(t, dir, pageFile), get(t, dir, junitFile)}).To(HaveEach(ContainSubstring(notice)))
}

func TestHostileTextAddsNoMarkup(t *testing.T) {
	g := NewWithT(t)
	tags := func(suffix string) (counts []int) {
		dir := t.TempDir()
		finish(t, dir, sample(t, dir, suffix))
		var rendered bytes.Buffer
		github := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
		g.Expect(github.Convert([]byte(get(t, dir, summaryFile)), &rendered)).To(Succeed())
		for _, document := range []string{rendered.String(), get(t, dir, pageFile), get(t, dir, junitFile)} {
			counts = append(counts, strings.Count(document, "<"))
		}
		return counts
	}
	g.Expect(tags(hostile + "\n\n```\n# x\x00")).To(Equal(tags("")))
}

func TestSummaryFitsAJobSummary(t *testing.T) {
	var run results.Run
	for i := range 20000 {
		run.Specs = append(run.Specs, results.Result{ID: "a/b", Attempt: i + 2, Status: results.Failed, Explanation: strings.Repeat("long\n", 100)})
	}
	summary := string(digestOf(run).markdown())
	g := NewWithT(t)
	g.Expect(len(summary)).To(BeNumerically("<", 1<<20))
	g.Expect(summary).To(And(ContainSubstring("# Plumbline: 20000 failed"), HaveSuffix("report.html has it all.\n")))
}

func TestRebuildGivesTheSameBytesElsewhere(t *testing.T) {
	g, dir, moved := NewWithT(t), t.TempDir(), t.TempDir()
	run := sample(t, dir, hostile+"\xff")
	put(t, filepath.Join(dir, "spec/0", HistoryFile), "damaged")
	published := finish(t, dir, run)
	g.Expect(published.Files).To(ConsistOf(summaryFile, pageFile, junitFile))
	g.Expect(os.CopyFS(moved, os.DirFS(dir))).To(Succeed())
	for _, name := range published.Files {
		g.Expect(os.Remove(filepath.Join(moved, name))).To(Succeed())
	}
	g.Expect(Rebuild(t.Context(), moved)).To(Equal(published))
	for _, name := range append(published.Files, results.File, "spec/1/"+HistoryFile) {
		g.Expect(get(t, moved, name)).To(Equal(get(t, dir, name)), name)
	}
}

func TestDamagedHistoryIsNamedAndShownInPart(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	run := sample(t, dir, "")
	cutOff(t, filepath.Join(dir, "spec/1"), "eviction")
	put(t, filepath.Join(dir, "spec/2", HistoryFile), "")
	const cut = "spec/1/history.jsonl: the history is damaged after 4 of its 9 records: unexpected EOF. The timeline shows what could be read, up to +3.0s."
	g.Expect(finish(t, dir, run).Damage).To(HaveExactElements(cut, "spec/2/history.jsonl: not a history: it is empty. Nothing of it could be read."))
	g.Expect(get(t, dir, summaryFile)).To(ContainSubstring(cut))
	g.Expect(get(t, dir, pageFile)).To(ContainSubstring("spec/1/history.jsonl: the history is damaged after 4"))
	g.Expect(strings.Count(get(t, dir, pageFile), "<figure data-timeline")).To(Equal(2))
}

func TestHistoriesOutsideTheFolderAreNotRead(t *testing.T) {
	g, parent := NewWithT(t), t.TempDir()
	dir, outside := filepath.Join(parent, "artifacts"), filepath.Join(parent, "outside")
	file, _ := drain(t, "")
	put(t, filepath.Join(outside, HistoryFile), file)
	g.Expect(os.MkdirAll(filepath.Join(dir, "odd", HistoryFile), 0o755)).To(Succeed())
	g.Expect(os.Symlink("../outside", filepath.Join(dir, "link"))).To(Succeed())
	run := results.Run{SchemaVersion: results.SchemaVersion}
	for _, folder := range []string{"../outside", outside, "link", "odd"} {
		run.Specs = append(run.Specs, results.Result{ID: "a/b", Status: results.Passed, Folder: folder})
	}
	g.Expect(finish(t, dir, run).Damage).To(HaveExactElements(ContainSubstring("outside the artifacts folder"),
		ContainSubstring("outside the artifacts folder"), ContainSubstring("escapes"), ContainSubstring("not a regular file")))
	g.Expect(get(t, dir, pageFile)).NotTo(ContainSubstring("<figure"))
}

func TestOnlyPlumblinesOwnReportsAreReplaced(t *testing.T) {
	for _, name := range []string{summaryFile, pageFile} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), t.TempDir()
			run := sample(t, dir, "")
			finish(t, dir, run)
			ours := get(t, dir, name)
			put(t, filepath.Join(dir, name), "my notes\n"+ours)
			refused := MatchError("it holds a " + name + " that plumbline did not write; move it, or name another folder")
			g.Expect(OpenFolder(dir, Layout{})).Error().To(refused)
			g.Expect(Rebuild(t.Context(), dir)).Error().To(refused)
			g.Expect(filepath.Join(dir, "spec/0", HistoryFile)).To(BeARegularFile())

			put(t, filepath.Join(dir, name), ours)
			next, err := OpenFolder(dir, Layout{})
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(filepath.Join(dir, name)).NotTo(BeAnExistingFile())
			put(t, filepath.Join(dir, name), "written during the run")
			_, err = next.Publish(t.Context())
			next.Close()
			g.Expect(err).To(refused)
			g.Expect(get(t, dir, name)).To(Equal("written during the run"))
		})
	}
}
