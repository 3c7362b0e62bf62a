package build

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
)

func TestChoiceOfGo(t *testing.T) {
	for name, test := range map[string]struct{ installed, setting, want string }{
		"an older one, pinned to itself": {"go1.26.8", "local", "go1.27.3"},
		"one that cannot switch":         {"go1.19.8", "", "go1.27.3"},
		"an earlier patch":               {"go1.27.0", "local", "go1.27.0"},
		"a newer one":                    {"go1.28.1", "auto", "go1.28.1"},
		"a pin that is new enough":       {"go1.26.8", "go1.28.1+auto", "go1.28.1"},
		"a pin that is too old":          {"go1.26.8", "go1.25.0", "go1.27.3"},
		"a build from source":            {"devel", "local", "devel"},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(chooseGo(test.installed, test.setting, "go1.27.3-X:nodwarf5").Used).To(Equal(test.want))
		})
	}
}

func TestAnOlderGoIsToldToSwitchAndThatIsSaidOnce(t *testing.T) {
	g, bin, progress := NewWithT(t), t.TempDir(), gbytes.NewBuffer()
	g.Expect(os.WriteFile(filepath.Join(bin, "go"), []byte("#!/bin/sh\nif [ $1 = env ]; then echo go1.22.0; else echo $GOTOOLCHAIN; fi"), 0o755)).To(Succeed())
	t.Setenv("PATH", bin)
	t.Setenv("GOTOOLCHAIN", "local")
	t.Cleanup(noticed.Clear)
	own := bareVersion(runtime.Version())
	for range 2 {
		s, err := newScratch(t.Context(), recipe{}, t.TempDir(), progress)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(s.runGo(t.Context(), "build")).To(BeEquivalentTo(own + "+auto\n"))
	}
	g.Expect(string(progress.Contents())).To(Equal("using " + own + " in place of the go1.22.0 on the PATH; it is downloaded once\n"))
}
