package report

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

var twoSpecs = Layout{Logs: logsOfUnlistedRun(results.Run{}), Folders: []string{"api/defaults", "gpu/selects", "explore/seed-7"}}

// snapshot has the content of each file, and the target of each link.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	NewWithT(t).Expect(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = get(t, dir, name)
		} else if err == nil && !entry.IsDir() {
			files[name], err = os.Readlink(filepath.Join(dir, name))
		}
		return err
	})).To(Succeed())
	return files
}

// afterARun returns a folder in which api/defaults failed, and gpu/selects was skipped.
func afterARun(t *testing.T) string {
	t.Helper()
	g, dir := NewWithT(t), filepath.Join(t.TempDir(), "artifacts")
	f, err := OpenFolder(dir, twoSpecs)
	g.Expect(err).NotTo(HaveOccurred())
	defer f.Close()
	g.Expect(OpenFolder(dir, twoSpecs)).Error().To(MatchError("another plumbline is writing to it"))
	evidence := Evidence{dir, "api/defaults"}
	g.Expect(errors.Join(
		evidence.WriteHistory(history.New(time.Now())), evidence.WriteFile("karpenter.log", []byte("log")),
		evidence.WriteFile(FailureFile, []byte("FAILED api/defaults (…)")), WriteCRDs(dir, results.CRDs{}),
		f.Write(results.Run{SchemaVersion: results.SchemaVersion, Cluster: "local", Specs: []results.Result{
			{ID: "api/defaults", Folder: "api/defaults", Status: results.Failed}, {ID: "gpu/selects", Folder: "gpu/selects", Status: results.Skipped},
			{ID: "a/outside", Folder: "..", Status: results.Errored}, {ID: "a/none", Status: results.Errored},
		}}))).To(Succeed())
	g.Expect(f.Publish(t.Context())).Error().NotTo(HaveOccurred())
	return dir
}

func reopen(dir string, layout Layout) error {
	f, err := OpenFolder(dir, layout)
	if err == nil {
		f.Close()
	}
	return err
}

func TestNewRunClearsOnlyWhatPlumblineWrote(t *testing.T) {
	for name, listed := range map[string]bool{"by its list": true, "with no list": false} {
		t.Run(name, func(t *testing.T) {
			g, dir := NewWithT(t), afterARun(t)
			if !listed {
				g.Expect(os.Remove(filepath.Join(dir, writtenFile))).To(Succeed())
			}
			users := []string{"gpu", "karpenter.log", WorkerLog(1), "api/defaults/notes.txt", "api/defaults/" + OutputFile, "api/defaults/kubelet.log"}
			for _, name := range append(users, "../karpenter.log") {
				put(t, filepath.Join(dir, name), "mine")
			}
			g.Expect(reopen(dir, Layout{Logs: logsOfUnlistedRun(results.Run{}), Folders: []string{"api/defaults"}})).To(Succeed())
			g.Expect(slices.Collect(maps.Keys(snapshot(t, dir)))).To(ConsistOf(append(users, results.File, junitFile, writtenFile)))
			g.Expect(get(t, dir, "../karpenter.log")).To(Equal("mine"))
			g.Expect(Evidence{Artifacts: dir}.Reserve(WorkerLog(1))).To(Equal("worker-1-2.log"))
		})
	}
}

func TestEvidenceOfAKilledRunIsCleared(t *testing.T) {
	g, dir := NewWithT(t), afterARun(t)
	log, err := Evidence{Artifacts: dir}.Reserve(WorkerLog(1))
	g.Expect(err).NotTo(HaveOccurred())
	put(t, filepath.Join(dir, log), "half a line")
	g.Expect(reopen(dir, twoSpecs)).To(Succeed())
	g.Expect(os.ReadDir(dir)).To(HaveLen(3))
}

func TestCollisionIsRefusedBeforeAnythingChanges(t *testing.T) {
	for name, test := range map[string]struct{ path, linkTo, complaint string }{
		"another tool's report":     {junitFile, "", "a junit.xml that plumbline did not write"},
		"a log in the way":          {"gpu/selects/karpenter.log", "", "a gpu/selects/karpenter.log that plumbline did not write"},
		"one of ours, replaced":     {"api/defaults/karpenter.log", "", "api/defaults/karpenter.log"},
		"a case in the way":         {"explore/seed-7/case.json", "", "explore/seed-7/case.json"},
		"a file for an area":        {"gpu", "", "its gpu is a file"},
		"a file for a spec":         {"gpu/selects", "", "its gpu/selects is a file"},
		"a link for a log":          {"api/defaults/karpenter.log", "file", "api/defaults/karpenter.log"},
		"a link that leads nowhere": {"gpu/selects/etcd.log", "missing", "gpu/selects/etcd.log"},
		"a link for an area":        {"gpu", ".", "its gpu is a symbolic link"},
		"a link for a spec":         {"gpu/selects", ".", "its gpu/selects is a symbolic link"},
		"a link for the list":       {writtenFile, "file", writtenFile},
	} {
		t.Run(name, func(t *testing.T) {
			g, dir, outside := NewWithT(t), afterARun(t), t.TempDir()
			put(t, filepath.Join(outside, "file"), "mine")
			path := filepath.Join(dir, test.path)
			put(t, path, `<?xml version="1.0"?><testsuites tests="1"><testsuite name="mine">`)
			if test.linkTo != "" {
				g.Expect(errors.Join(os.Remove(path), os.Symlink(filepath.Join(outside, test.linkTo), path))).To(Succeed())
			}
			before := snapshot(t, dir)
			g.Expect(reopen(dir, twoSpecs)).To(MatchError(ContainSubstring(test.complaint)))
			g.Expect(snapshot(t, dir)).To(Equal(before))
			g.Expect(snapshot(t, outside)).To(Equal(map[string]string{"file": "mine"}))
		})
	}
}

func TestEvidenceReplacesNothingThatAppearsDuringARun(t *testing.T) {
	g, dir, outside := NewWithT(t), afterARun(t), t.TempDir()
	g.Expect(reopen(dir, twoSpecs)).To(Succeed())
	put(t, filepath.Join(dir, "api/defaults/karpenter.log"), "mine")
	g.Expect(os.Symlink(outside, filepath.Join(dir, "gpu"))).To(Succeed())
	g.Expect(Evidence{dir, "api/defaults"}.WriteFile("karpenter.log", nil)).To(MatchError(fs.ErrExist))
	g.Expect(Evidence{dir, "gpu/selects"}.WriteFile("karpenter.log", nil)).To(MatchError(ContainSubstring("symbolic link")))
	g.Expect(os.ReadDir(outside)).To(BeEmpty())
	g.Expect(reopen(dir, Layout{})).To(Succeed())
	g.Expect(get(t, dir, "api/defaults/karpenter.log")).To(Equal("mine"))
}
