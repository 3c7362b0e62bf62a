package cmd

import (
	"context"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

func needVirtualClock(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the virtual clock needs Linux")
	}
}

func TestAClockThatCannotBeHadIsBadInput(t *testing.T) {
	needVirtualClock(t)
	const (
		unknown  = `"fast" is not available; valid choices: real, virtual`
		onKind   = "clock virtual: kind's kubelet and containers keep the machine's time"
		notBuilt = "clock virtual: only a control plane that plumbline builds can follow it"
		notAny   = "clock virtual: the selected specs, such as area/long, keep the real clock, as they do not set AnyClock"
	)
	withoutGo(t, map[string]string{"fast.yaml": "cells:\n- clock: fast\n", "kind.yaml": "cells:\n- {clock: virtual, cluster: kind}\n"})
	for line, why := range map[string]string{
		"run --clock fast":                       unknown,
		"matrix --clock fast":                    unknown,
		"explore --clock fast":                   unknown,
		"rehearse --clock fast":                  unknown,
		"matrix --file fast.yaml":                "fast.yaml:2: clock: " + unknown,
		"matrix --file kind.yaml":                "kind.yaml:2: " + onKind,
		"run --clock virtual --cluster kind":     onKind,
		"matrix --clock virtual --cluster kind":  onKind,
		"run --clock virtual --cluster existing": "--clock virtual: an existing cluster has its own time",
		"run --clock virtual --binaries .":       notBuilt,
		"run --clock virtual --prebuilt":         notBuilt,
		"matrix --clock virtual --prebuilt":      notBuilt,
		"explore --clock virtual --binaries .":   notBuilt,
		"explore --clock virtual --prebuilt":     notBuilt,
		"rehearse --clock virtual --binaries .":  notBuilt,
		"rehearse --clock virtual --prebuilt":    notBuilt,
		"run --clock virtual --focus long":       notAny,
		"matrix --clock virtual --focus long":    notAny,
	} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			code, stdout, stderr := plumbline(t, line)
			g.Expect(stderr).To(ContainSubstring(why))
			g.Expect(code).To(Equal(exitBadInput))
			g.Expect(stdout).To(BeEmpty())
			g.Expect("artifacts").NotTo(BeADirectory())
		})
	}
}

// Every build fails here, which leaves results that name the clock all the same.
func TestTheClockIsVirtualWhereItCanBe(t *testing.T) {
	needVirtualClock(t)
	for line, want := range map[string]results.Clock{
		"run":                               results.VirtualClock,
		"run --clock=":                      results.VirtualClock,
		"run --clock virtual --suite all":   results.VirtualClock,
		"run --clock real":                  results.RealClock,
		"run --cluster kind":                results.RealClock,
		"run --focus long":                  results.RealClock,
		"explore --duration 0":              results.VirtualClock,
		"explore --duration 0 --clock real": results.RealClock,
	} {
		t.Run(line, func(t *testing.T) {
			onBareMachine(t, "")
			_, _, stderr := plumbline(t, line)
			NewWithT(t).Expect(results.Read("artifacts")).To(HaveField("Clock", want), stderr)
		})
	}
}

func TestAControlPlaneFromElsewhereGetsTheRealClock(t *testing.T) {
	for _, line := range []string{"--prebuilt", "--binaries ."} {
		t.Run(line, func(t *testing.T) {
			g := NewWithT(t)
			flags, set := blankRun()
			g.Expect(set.Parse(strings.Fields(line))).To(Succeed())
			g.Expect(flags.config()).To(HaveField("Env.Options.VirtualClock", false))
		})
	}
}

func TestARehearsalNamesItsClock(t *testing.T) {
	needVirtualClock(t)
	for want, flags := range map[string]string{"virtual": "", "real": " --clock real"} {
		t.Run(want, func(t *testing.T) {
			writeManifests(t)
			plumbline(t, "rehearse --from 1.15 --to 1.15 --artifacts out -f error.yaml"+flags)
			NewWithT(t).Expect(contentOf(t, "out/rehearsal.json")).To(ContainSubstring(`"clock": %q`, want))
		})
	}
}

func TestRerunRepeatsAGivenClockIfTheSpecCanHaveIt(t *testing.T) {
	needVirtualClock(t)
	for _, test := range [][3]string{
		{"", "area/quick", "--keep"},
		{"real", "area/quick", "--keep --clock=real"},
		{"virtual", "area/quick", "--keep --clock=virtual"},
		{"virtual", "area/long", "--keep"},
	} {
		t.Run(test[1]+" "+test[0], func(t *testing.T) {
			g := NewWithT(t)
			flags, set := blankRun()
			g.Expect(set.Parse([]string{"--suite=all", "--clock=" + test[0]})).To(Succeed())
			config, err := flags.config()
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(flags.target.rerunFlags(config.Env, test[1])).To(HaveSuffix(test[2]))
		})
	}
}

func TestMatrixTellsTheClocksOfOnePairApart(t *testing.T) {
	needVirtualClock(t)
	g := NewWithT(t)
	withoutGo(t, map[string]string{"m.yaml": "cells:\n- {karpenter: [1.0, 1.15], clock: real}\n- {karpenter: 1.15}\n- {karpenter: 1.15, clock: virtual}\n"})
	g.Expect(cellNames(t, "--file m.yaml")).To(Equal([]string{
		"v1.0.8-on-v1.35.11-local-smoke", "v1.15.2-on-v1.37.2-local-smoke-real-clock", "v1.15.2-on-v1.37.2-local-smoke",
	}))
	g.Expect(cellNames(t, "--file m.yaml --prebuilt")).To(HaveLen(3), "the entry that asks for the virtual clock keeps it")
	plumbline(t, "matrix --file m.yaml")
	g.Expect(results.Read("artifacts/matrix/v1.15.2-on-v1.37.2-local-smoke")).To(HaveField("Clock", results.VirtualClock))
	g.Expect(results.Read("artifacts/matrix/v1.15.2-on-v1.37.2-local-smoke-real-clock")).To(HaveField("Clock", results.RealClock))
}

// This tests package e2e from here, which spares the unit tests one more program to link.
func TestAUsersSpecKeepsTheRealClockUnlessItAsks(t *testing.T) {
	registered := catalog.Registered
	t.Cleanup(func() { catalog.Registered = registered })
	for name, test := range map[string]struct {
		spec e2e.Spec
		want bool
	}{
		"it says nothing":       {e2e.Spec{}, false},
		"it has another need":   {e2e.Spec{Needs: []e2e.Capability{e2e.RealKubelet}}, false},
		"it sets AnyClock":      {e2e.Spec{AnyClock: true}, true},
		"it needs VirtualClock": {e2e.Spec{Needs: []e2e.Capability{e2e.VirtualClock}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			catalog.Registered = catalog.Catalog{}
			test.spec.ID, test.spec.Title, test.spec.Run = "area/mine", "Mine", func(context.Context, *e2e.Scenario) {}
			e2e.Register(test.spec)
			NewWithT(t).Expect(catalog.Registered.Select(catalog.SuiteAll, "")).To(ConsistOf(HaveField("AnyClock", test.want)))
		})
	}
}
