package runner

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/report"
	"github.com/plumbline/plumbline/e2e/internal/runner/live/termtest"
)

// halfway returns a board on which one attempt has failed, and another is under way.
func halfway(t *testing.T, progress io.Writer) *scoreboard {
	t.Helper()
	folder, err := report.OpenFolder(t.TempDir(), report.Layout{})
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(folder.Close)
	first := results.Result{ID: "a/first", Folder: "a/first", Status: results.Errored, Reason: unfinished}
	second := results.Result{ID: "a/second", Folder: "a/second", Status: results.Errored, Reason: unfinished}
	b := &scoreboard{folder: folder, progress: progress, run: results.Run{SchemaVersion: results.SchemaVersion, Specs: []results.Result{first, second}}}
	b.start(Config{Env: &environment.Environment{}})
	t.Cleanup(b.goLive())
	for _, attempt := range b.run.Specs {
		b.assigned(attempt)
		b.begin(attempt)
	}
	b.show(second, "draining\nthe node")
	first.Status, first.Seconds, first.Reason = results.Failed, 1.5, "it did"
	b.enter(first)
	return b
}

func TestProgressIsPlainLinesOffATerminal(t *testing.T) {
	var progress bytes.Buffer
	halfway(t, &progress).interrupt("interrupted")
	NewWithT(t).Expect(progress.String()).To(MatchRegexp(`^\[ +\d+s 0/2\] a/first: started
\[ +\d+s 0/2\] a/second: started
\[ +\d+s 0/2\] a/second: draining the node
\[ +\d+s 1/2\] a/first: FAILED in 1.5s it did
interrupted
$`))
}

func TestTerminalShowsWhatRunsUntilAnInterruption(t *testing.T) {
	g, term := NewWithT(t), termtest.New(t, 80, 24)
	b := halfway(t, term.File)
	const failed = "FAILED        1.5s  a/first  it did"
	g.Expect(term.Lines()).To(HaveExactElements(failed, "",
		MatchRegexp(`^  0:\d\d  a/second  draining the node$`), MatchRegexp(`^  0:\d\d  1/2 done, 1 failed, 1 running$`)))

	b.interrupt("interrupted")
	b.show(b.run.Specs[1], "a late step")
	b.show(b.run.Specs[0], "the disk is full")
	g.Expect(term.Lines()).To(Equal([]string{failed, "interrupted", "a/first: the disk is full", ""}))
}

func TestClocksRunWithoutNews(t *testing.T) {
	term := termtest.New(t, 80, 24)
	b := halfway(t, term.File)
	b.tell("", func(d *display) { d.running[0].since = time.Now().Add(-10 * time.Minute) })
	NewWithT(t).Eventually(term.Lines, time.Minute).Should(ContainElement(HavePrefix(" 10:")))
}

func TestInterruptedRunStillPublishes(t *testing.T) {
	g, b := NewWithT(t), halfway(t, io.Discard)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	g.Expect(b.publish(ctx)).To(Succeed())
	g.Expect([]string{b.folder.Page(), filepath.Join(b.folder.Path, "summary.md")}).To(HaveEach(BeARegularFile()))
}
