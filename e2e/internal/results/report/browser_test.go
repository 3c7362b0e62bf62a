package report

import (
	"context"
	"encoding/json"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// seen is what testdata/visit.js notes as it uses the page.
type seen struct {
	DrawnAtFirst, DrawnAfterClick      int
	Lanes, Steps, Filtered             []string
	Subject, Failure, Tip, Explanation string
	FailureOnMark, TipClosed, Legend   bool
	Fetchers                           int
}

func chromium(t *testing.T) string {
	t.Helper()
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	if os.Getenv("PLUMBLINE_NEEDS_CHROMIUM") != "" {
		t.Fatal("PLUMBLINE_NEEDS_CHROMIUM is set, and no chromium is on the PATH")
	}
	t.Skip("report.html is not tested in a browser: no chromium is on the PATH")
	return ""
}

// visit opens dir's page with testdata/visit.js added. The page's own policy forbids every request, and
// the browser logs what it forbids, so a silent console shows that there was neither an error nor a request.
func visit(t *testing.T, dir, fragment string) (result seen) {
	t.Helper()
	g, browser := NewWithT(t), chromium(t)
	page, visitor := get(t, dir, pageFile), get(t, "testdata", "visit.js")
	g.Expect(html.UnescapeString(page)).To(ContainSubstring("default-src 'none'"))
	page = strings.Replace(page, "script-src ", "script-src "+sourceHash(visitor)+" ", 1)
	path := filepath.Join(t.TempDir(), pageFile)
	put(t, path, strings.Replace(page, "</body>", "<script>"+visitor+"</script></body>", 1))

	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	// Chromium's helpers may still write to a profile when it has exited, which t.TempDir would take for a failure.
	profile, err := os.MkdirTemp("", "plumbline-chromium-")
	g.Expect(err).NotTo(HaveOccurred())
	defer os.RemoveAll(profile)
	// As root, as in most containers, Chromium starts only without its sandbox.
	cmd := exec.CommandContext(ctx, browser, "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--user-data-dir="+profile,
		"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--enable-logging=stderr",
		"--window-size=1280,800", "--virtual-time-budget=60000", "--dump-dom", "file://"+path+fragment)
	var log strings.Builder
	cmd.Stderr = &log
	dom, err := cmd.Output()
	g.Expect(err).NotTo(HaveOccurred(), log.String())
	g.Expect(regexp.MustCompile(`:CONSOLE.*`).FindAllString(log.String(), -1)).To(ConsistOf(ContainSubstring("the visit is over")))
	notes := regexp.MustCompile(`data-seen="([^"]*)"`).FindSubmatch(dom)
	g.Expect(notes).To(HaveLen(2))
	g.Expect(json.Unmarshal([]byte(html.UnescapeString(string(notes[1]))), &result)).To(Succeed())
	return result
}

func TestPageDrawsATimelineAndKeepsHostileTextInert(t *testing.T) {
	dir := t.TempDir()
	finish(t, dir, sample(t, dir, hostile))
	NewWithT(t).Expect(visit(t, dir, "#b/breaks")).To(Equal(seen{
		DrawnAtFirst: 1, DrawnAfterClick: 2,
		Lanes: []string{"claim" + hostile, "pod" + hostile}, Subject: "pod" + hostile, Steps: []string{"draining" + hostile, "teardown"},
		Failure: "Broken invariant at +6.0s" + "pdb" + hostile + "it went" + hostile, FailureOnMark: true,
		Tip: "+4.0s" + "eviction by karpenter" + hostile + ", 429", TipClosed: true, Legend: true,
		Explanation: "the explanation" + hostile + "\n", Filtered: []string{"a/skipped"},
	}))
}

func TestPageShowsWhatIsLeftOfADamagedHistory(t *testing.T) {
	dir := t.TempDir()
	run := sample(t, dir, "")
	cutOff(t, filepath.Join(dir, "spec/1"), "Stuck")
	finish(t, dir, run)
	NewWithT(t).Expect(visit(t, dir, "#b%2Fbreaks")).To(And(
		HaveField("Lanes", []string{"claim", "pod"}), HaveField("Steps", []string{"draining", "could not be read"}),
		HaveField("Failure", HaveSuffix("it went"))))
}
