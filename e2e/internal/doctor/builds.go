package doctor

import (
	"context"
	"go/version"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/plumbline/plumbline/e2e/internal/toolchain"
)

// diskForBuilds is roughly what cold builds leave in Go's caches and ours.
const diskForBuilds = 10 << 30

// examineBuilds checks the cache, and what it takes to fill the gaps in it.
func examineBuilds(ctx context.Context, backlog toolchain.Backlog, err error) []Finding {
	if err != nil {
		return []Finding{found(Missing, "%v", err)}
	}
	dir, free, err := inspectCache(ctx)
	if err != nil {
		return []Finding{found(Missing, "a cache that can be written to (%v); set %s to another folder", err, toolchain.CacheVariable)}
	}
	findings := []Finding{found(OK, "the cache %s, with %d GiB free", dir, free>>30)}
	if len(backlog.Names) == 0 {
		return append(findings, found(OK, "all components are built"))
	}
	findings = append(findings, found(Note, "%s; `plumbline cache warm` does it ahead of a run", backlog))
	if free < diskForBuilds {
		findings = append(findings, found(Note, "those builds may take up to %d GiB", diskForBuilds>>30))
	}
	return append(findings, examineGo(ctx))
}

func examineGo(ctx context.Context) Finding {
	cmd := exec.CommandContext(ctx, "go", "env", "GOVERSION")
	// Asking for the version must not download a toolchain.
	cmd.Env = append(cmd.Environ(), "GOTOOLCHAIN=local")
	printed, err := cmd.Output()
	if err != nil {
		return found(Missing, "Go, which builds the components (%v); install it from go.dev/dl", err)
	}
	installed, _, _ := strings.Cut(strings.TrimSpace(string(printed)), " ")
	if wanted := version.Lang(runtime.Version()); version.IsValid(installed) && version.Compare(installed, wanted) < 0 {
		return found(Note, "%s is older than %s, which the builds then download; they may fail if GOTOOLCHAIN is local, so leave it at auto", installed, wanted)
	}
	return found(OK, "%s, to build them", installed)
}

// inspectCache tries the cache's folder, or the nearest one above it that exists.
func inspectCache(ctx context.Context) (dir string, free uint64, err error) {
	if dir, err = toolchain.CacheDir(); err != nil {
		return "", 0, err
	}
	nearest := dir
	for _, err := os.Stat(nearest); os.IsNotExist(err); _, err = os.Stat(nearest) {
		nearest = filepath.Dir(nearest)
	}
	trial, err := os.MkdirTemp(nearest, ".plumbline-trial-")
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(trial)
	usage, err := disk.UsageWithContext(ctx, nearest)
	if err != nil {
		return "", 0, err
	}
	return dir, usage.Free, nil
}
