package cmd

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// withoutGo changes to a folder with these files, on a machine where every build fails at once.
func withoutGo(t *testing.T, files map[string]string) {
	t.Helper()
	besideOldRun(t, files)
	t.Setenv(build.CacheVariable, t.TempDir())
	t.Setenv("PATH", t.TempDir())
}

var checkoutFiles = map[string]string{"fork/go.mod": "module sigs.k8s.io/karpenter\n", "fork/kwok/main.go": "package main\n"}

func listedCells(t *testing.T, flags string) (cells []listedCell) {
	t.Helper()
	g := NewWithT(t)
	code, stdout, stderr := plumbline(t, "matrix --list --format json "+flags)
	g.Expect(code).To(Equal(exitOK), stderr)
	g.Expect(json.Unmarshal([]byte(stdout), &cells)).To(Succeed())
	return cells
}

func cellNames(t *testing.T, flags string) []string {
	t.Helper()
	return lo.Map(listedCells(t, flags), func(cell listedCell, _ int) string { return cell.Name })
}

func TestMatrixPlansFromFlags(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, checkoutFiles)
	g.Expect(cellNames(t, "")).To(And(HaveLen(10), ContainElements("v1.15.2-on-v1.37.2-local-smoke", "v1.0.8-on-v1.35.11-local-smoke")))
	g.Expect(cellNames(t, "--karpenter 1.15,./fork,v1.15.2 --kubernetes nearest,1.36 --focus long")).To(Equal([]string{
		"v1.15.2-on-v1.37.2-local-focus", "v1.15.2-on-v1.36.7-local-focus", "checkout-fork-on-v1.37.2-local-focus", "checkout-fork-on-v1.36.7-local-focus",
	}))
	g.Expect("artifacts").NotTo(BeADirectory())
}

func TestNearestKubernetesOfAnUpgrade(t *testing.T) {
	g := NewWithT(t)
	g.Expect(nearestKubernetes(providers.Default(), "1.15", release.Pair{Karpenter: "v1.0.8"})).To(Equal("v1.35.11"))
	g.Expect(nearestKubernetes(providers.Default(), "1.15", release.Pair{Kubernetes: "v1.35.11"})).To(Equal("v1.36.7"))
	g.Expect(nearestKubernetes(providers.Default(), "1.15", release.Pair{Kubernetes: "v1.36.7"})).To(Equal("v1.37.2"))
}

func TestMatrixFlagsGiveWhatTheFileLeavesOut(t *testing.T) {
	withoutGo(t, lo.Assign(checkoutFiles, map[string]string{
		"fork/ci/m.yaml": "cells:\n- karpenter: [1.0, ..]\n- {karpenter: 1.0, suite: all}\n- {karpenter: 1.15, cluster: local}\n",
	}))
	NewWithT(t).Expect(cellNames(t, "--file fork/ci/m.yaml --cluster kind --node-image build --prebuilt")).To(Equal([]string{
		"checkout-fork-on-v1.37.2-kind-smoke", "v1.0.8-on-v1.35.11-kind-all", "v1.15.2-on-v1.37.2-local-smoke",
	}))
}

func TestListedShardRunsItsCellAlone(t *testing.T) {
	g := NewWithT(t)
	for _, cell := range listedCells(t, "") {
		g.Expect(listedCells(t, "--shard "+cell.Shard)).To(Equal([]listedCell{cell}))
	}
}

func TestListedCacheOutlastsACheckout(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, checkoutFiles)
	cells := listedCells(t, "--karpenter 1.15,./fork --cluster kind --node-image build")
	g.Expect(cells[0].Cache).To(ConsistOf(ContainSubstring("/add-ons-v1.15.2-"), ContainSubstring("/helm-"), ContainSubstring("/node-image-v1.37.2-")))
	g.Expect(cells[1].Cache).To(And(ContainElement(ContainSubstring("/kwok-")), Not(ContainElement(ContainSubstring("checkout-")))))
}

func TestMatrixRefusesBadInputBeforeItRuns(t *testing.T) {
	withoutGo(t, map[string]string{
		"m.yaml":    "cells:\n- karpenter: [1.15, 0.37]\n  kubernetes: latest\n- suite: some\n  cluster: existing\n- {suite: smoke, focus: long}\n- upgradeFrom: soon\n",
		"good.yaml": "cells:\n- karpenter: 1.15\n",
	})
	g := NewWithT(t)
	for flags, complaints := range map[string][]string{
		"--shard 3/2":                      {`--shard "3/2" is not a shard`},
		"--karpenter 1.15, --kubernetes 2": {`--karpenter: unknown Karpenter version ""`, `--kubernetes: unknown Kubernetes version "2"`},
		"--cluster existing":               {"valid choices: local, kind\n"},
		"--node-image build":               {"no cell is on one"},
		"--repeat 0":                       {"--repeat 0 is out of range"},
		"--format json":                    {"--format is for --list"},
		"--artifacts old":                  {"--artifacts old cannot be used"},
		"--file nowhere.yaml":              {"open nowhere.yaml"},
		"--file good.yaml --karpenter 1.0": {"--karpenter would change nothing"},
		"--file m.yaml": {
			"m.yaml:2: karpenter: Karpenter v0.37 is too old", "m.yaml:3: kubernetes: unknown", "m.yaml:4: suite: unknown", "m.yaml:5: cluster:",
			`m.yaml:6: focus "long" matches no spec in the suite smoke`, "m.yaml:7: upgradeFrom: unknown",
		},
	} {
		t.Run(flags, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := plumbline(t, "matrix "+flags)
			g.Expect(code).To(Equal(exitBadInput), flags)
			g.Expect(stdout).To(BeEmpty())
			for _, complaint := range complaints {
				g.Expect(stderr).To(ContainSubstring(complaint))
			}
		})
	}
	g.Expect("artifacts").NotTo(BeADirectory())
}

func TestBrokenCellsStopNoOtherAndAreTriedAgain(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, nil)
	for _, says := range []string{"running it\n", "running it again, as it broke"} {
		code, stdout, stderr := plumbline(t, "matrix --karpenter 1.0,1.15")
		g.Expect(code).To(Equal(exitBroken))
		g.Expect(stderr).To(ContainSubstring("cell 2/2 v1.15.2-on-v1.37.2-local-smoke: " + says))
		g.Expect(stdout).To(And(ContainSubstring("Go, which is not on the PATH"), ContainSubstring("2 cells: 2 broken")))
	}
	g.Expect(os.ReadFile("artifacts/matrix/grid.md")).To(ContainSubstring("2 cells: 2 broken"))
	g.Expect("artifacts/matrix/v1.0.8-on-v1.35.11-local-smoke/report.html").To(BeARegularFile())
}

// On local the spec is skipped, which is a verdict that needs no cluster.
func TestMatrixReusesVerdictsUntilTheCheckoutChanges(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, checkoutFiles)
	t.Chdir("fork")
	progress := func(flags string, want int) string {
		code, _, stderr := plumbline(t, "matrix --karpenter 1.15,. --focus long "+flags)
		g.Expect(code).To(Equal(want), stderr)
		return stderr
	}
	g.Expect(progress("", exitBadInput)).To(ContainSubstring("every spec was skipped"))
	g.Expect(progress("--fail-on-skip", exitFailed)).NotTo(ContainSubstring("running it"), "the results inside the checkout are not a change of it")
	g.Expect(os.WriteFile("kwok/main.go", []byte("package main // edited\n"), 0o644)).To(Succeed())
	g.Expect(progress("", exitBadInput)).To(MatchRegexp(`(?s)v1.15.2-\S+ reusing its results.*checkout-fork-\S+ running it again, as .* sources`))
	g.Expect(progress("--fresh", exitBadInput)).NotTo(ContainSubstring("reusing"))
}

func TestInterruptedMatrixLeavesAnIncompleteGrid(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, nil)
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	g.Expect(execute(ctx, []string{"matrix"}, io.Discard, io.Discard)).To(Equal(exitBroken))
	g.Expect(os.ReadFile("artifacts/matrix/grid.md")).To(ContainSubstring("INCOMPLETE, 10 cells: 10 missing"))
}

func TestReportMergesShards(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, nil)
	plumbline(t, "matrix --karpenter 1.0,1.15 --shard 1/3 --artifacts got/a")
	code, stdout, stderr := plumbline(t, "report got")
	g.Expect(code).To(Equal(exitBadInput))
	g.Expect(stdout).To(Equal("got/grid.md\ngot/grid.html\n"))
	g.Expect(stderr).To(ContainSubstring("cell v1.15.2-on-v1.37.2-local-smoke: shard 2/3 is missing"))

	plumbline(t, "matrix --karpenter 1.0,1.15 --shard 2/3 --artifacts got/b")
	code, _, _ = plumbline(t, "matrix --karpenter 1.0,1.15 --shard 3/3 --artifacts got/b")
	g.Expect(code).To(Equal(exitOK), "it has nothing to do")
	code, _, _ = plumbline(t, "report got/a got/b")
	g.Expect(code).To(Equal(exitOK))
	g.Expect(os.ReadFile(filepath.Join(sharedGridFolder, "grid.md"))).To(ContainSubstring("**2 cells: 2 broken**"))
}

func TestReportMergesSingleRunsWithOut(t *testing.T) {
	g := NewWithT(t)
	withoutGo(t, map[string]string{"mine/grid.md": "my notes"})
	plumbline(t, "run --karpenter 1.0")
	code, _, stderr := plumbline(t, "report --out both old artifacts")
	g.Expect(stderr).To(Equal("2 cells: 1 failed, 1 broken\n"))
	g.Expect(code).To(Equal(exitOK))
	g.Expect("old/summary.md").NotTo(BeAnExistingFile())
	for line, complaint := range map[string]string{"--out both old nowhere": "nowhere/results.json: no such file", "--out mine old": "grid.md that plumbline did not write"} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			code, _, stderr = plumbline(t, "report "+line)
			g.Expect(stderr).To(ContainSubstring(complaint))
			g.Expect(code).To(Equal(exitBadInput))
		})
	}
	g.Expect(os.ReadFile("mine/grid.md")).To(BeEquivalentTo("my notes"))
}

func TestCellOnKindIsNamedAfterItsImage(t *testing.T) {
	NewWithT(t).Expect(cellNames(t, "--cluster kind --karpenter 1.14 --kubernetes nearest,1.36,1.36.7")).
		To(Equal([]string{"v1.14.3-on-v1.36.4-kind-smoke", "v1.14.3-on-v1.36.7-kind-smoke"}))
}

func TestFileInTheWayIsRefusedBeforeAnythingChanges(t *testing.T) {
	for command, file := range map[string]string{
		"run":                           "area/quick/karpenter.log",
		"matrix --karpenter 1.0,1.15":   "v1.15.2-on-v1.37.2-local-smoke/area/quick/karpenter.log",
		"explore --seed 1":              "explore/seed-7/case.json",
		"explore --seed 7 --duration 0": "cases",
	} {
		t.Run(command, func(t *testing.T) {
			g := NewWithT(t)
			onBareMachine(t, "")
			path := filepath.Join("mine", file)
			g.Expect(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o644))).To(Succeed())
			code, _, stderr := plumbline(t, command+" --artifacts mine")
			g.Expect(stderr).To(ContainSubstring(filepath.Base(file)))
			g.Expect(code).To(Equal(exitBadInput))
			g.Expect(os.ReadDir("mine")).To(HaveLen(1))
		})
	}
}
