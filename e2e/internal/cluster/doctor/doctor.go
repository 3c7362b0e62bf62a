// Package doctor has the findings of `plumbline doctor`, and its checks of the cache and of Go.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/shirou/gopsutil/v4/disk"

	"github.com/plumbline/plumbline/e2e/internal/build"
)

// Level says how much a finding matters.
type Level string

// The levels. Only Missing stops a run.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Missing Level = "MISSING"
)

// Finding is one line of the report. What is missing comes with its remedy.
type Finding struct {
	Level Level
	Text  string
}

// Found makes a finding.
func Found(level Level, format string, args ...any) Finding {
	return Finding{level, fmt.Sprintf(format, args...)}
}

// diskForBuilds is roughly what cold builds leave in Go's caches and ours.
const diskForBuilds = 10 << 30

// Builds checks the cache, and what it takes to fill the gaps in it.
func Builds(ctx context.Context, backlog build.Backlog, err error) []Finding {
	if err != nil {
		return []Finding{Found(Missing, "%v", err)}
	}
	dir, free, err := inspectCache(ctx)
	if err != nil {
		return []Finding{Found(Missing, "a cache that can be written to (%v); set %s to another folder", err, build.CacheVariable)}
	}
	findings := []Finding{Found(OK, "the cache %s, with %d GiB free", dir, free>>30)}
	if len(backlog.Names) == 0 {
		return append(findings, Found(OK, "all components are built"))
	}
	findings = append(findings, Found(Note, "%s; `plumbline cache warm` does it ahead of a run", backlog))
	if free < diskForBuilds {
		findings = append(findings, Found(Note, "those builds may take up to %d GiB", diskForBuilds>>30))
	}
	return append(findings, examineGo(ctx))
}

func examineGo(ctx context.Context) Finding {
	chosen, err := build.FindGo(ctx)
	switch {
	case err != nil:
		return Found(Missing, "Go, which builds the components (%v); install it from go.dev/dl", err)
	case chosen.Notice() != "":
		return Found(Note, "%s", chosen.Notice())
	}
	return Found(OK, "%s, to build them", chosen.Used)
}

// inspectCache tries the cache's folder, or the nearest one above it that exists.
func inspectCache(ctx context.Context) (dir string, free uint64, err error) {
	if dir, err = build.CacheDir(); err != nil {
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
