package build

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// clockFile marks a folder whose programs can follow the virtual clock.
const clockFile = "virtual-clock"

// FollowClock reports whether all of a cluster's programs were built with the virtual clock.
func (b Binaries) FollowClock() bool {
	return lo.EveryBy(lo.Compact([]string{b.ControlPlane, b.Kwok, b.Karpenter, b.Simulator}), func(dir string) bool {
		_, err := os.Stat(filepath.Join(dir, clockFile))
		return err == nil
	})
}

// addClock returns the flags that build with Go's runtime patched for the virtual clock. If the patch does not fit, it says so and returns none.
// Every program for Linux gets it, even one that only kind runs, so that all share what Go has compiled.
func addClock(ctx context.Context, s *scratch, flags []string) ([]string, error) {
	if s.goos != linux {
		return flags, nil
	}
	printed, err := s.runGo(ctx, "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	// Go refuses an overlay for a file in its module cache, where a downloaded Go lies, but goes by the path as it is written.
	goroot := filepath.Join(s.temp, "goroot")
	if err := os.Symlink(strings.TrimSpace(string(printed)), goroot); err != nil {
		return nil, err
	}
	stock := s.goTool
	s.goTool = goCommand{filepath.Join(goroot, "bin", "go"), []string{"GOTOOLCHAIN=auto", "GOROOT=" + goroot}}
	overlay, err := clock.WriteOverlay(goroot, s.temp)
	patched := append(slices.Clone(flags), "-overlay="+overlay)
	if err == nil {
		_, err = s.runGo(ctx, slices.Concat([]string{"build"}, patched, []string{"runtime"})...)
	}
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(s.progress, "  the virtual clock does not fit this Go, so this build has only the real one: %v\n", err)
		s.goTool = stock
		return flags, nil
	}
	return patched, err
}

// markClock goes by the programs themselves, as a dependency may have made Go switch to a toolchain that was not patched.
func markClock(dir string, programs []string) error {
	for _, program := range programs {
		content, err := os.ReadFile(filepath.Join(dir, program))
		if err != nil || !bytes.Contains(content, []byte(clock.Variable)) {
			return err
		}
	}
	return os.WriteFile(filepath.Join(dir, clockFile), nil, 0o644)
}
