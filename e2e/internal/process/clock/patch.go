// Package clock lets Go programs share one clock, which can skip ahead while none of them has work.
// Only Go's runtime is changed for that, and a program so built keeps the kernel's time unless it is given [Variable].
package clock

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
)

const (
	// Variable names the file of the clock that a program is to follow.
	Variable = "PLUMBLINE_CLOCK"
	// File is that of a cluster's clock, in its folder.
	File = "clock"
)

// RuntimeSource is added to package runtime.
//
//go:embed runtime.go.txt
var RuntimeSource string

// edits have the runtime call [RuntimeSource]: for its two readings of the time, and to save CPU time, which is what limits the clock.
var edits = []struct{ file, old, new string }{
	{"time_nofake.go", "return nanotime1()\n", "return clockNanotime()\n"},
	{"time.go", "return time_now()\n", "return clockNow()\n"},
	{"proc.go", "usleep(delay)\n", "usleep(clockMonitorNap(delay))\n"},
	{"mem_linux.go", "if debug.disablethp != 0 {\n", "if clockHeapMapped(v, n); debug.disablethp != 0 {\n"},
}

// WriteOverlay writes the patch for a Go installation into a folder, and returns the file for `go build -overlay`.
func WriteOverlay(goroot, dir string) (string, error) {
	runtimeDir := filepath.Join(goroot, "src", "runtime")
	sources := map[string]string{"plumbline_clock.go": RuntimeSource}
	for _, edit := range edits {
		content, err := os.ReadFile(filepath.Join(runtimeDir, edit.file))
		if err != nil {
			return "", err
		}
		if strings.Count(string(content), edit.old) != 1 {
			return "", fmt.Errorf("runtime/%s does not have %q exactly once", edit.file, strings.TrimSpace(edit.old))
		}
		sources[edit.file] = strings.Replace(string(content), edit.old, edit.new, 1)
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for name, source := range sources {
		overlay.Replace[filepath.Join(runtimeDir, name)] = filepath.Join(dir, name)
		if err := os.WriteFile(filepath.Join(dir, name), []byte(source), 0o644); err != nil {
			return "", err
		}
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, lo.Must(json.Marshal(overlay)), 0o644)
}
