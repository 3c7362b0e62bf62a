package build

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"golang.org/x/mod/module"
)

const progressInterval = 15 * time.Second

// build follows a recipe under work, and returns the folder that holds what it made.
func build(ctx context.Context, r recipe, work string, parts []string, progress io.Writer) (string, error) {
	s, err := newScratch(ctx, r, work, progress)
	if err != nil {
		return "", err
	}
	s.parts = parts
	if r.assemble != nil {
		return s.output, r.assemble(ctx, s)
	}
	return s.output, compile(ctx, r, s)
}

func compile(ctx context.Context, r recipe, s *scratch) error {
	if r.prepare != nil {
		if err := r.prepare(ctx, s); err != nil {
			return err
		}
	}

	linkFlags := "-s -w"
	for _, stamp := range r.stamps {
		linkFlags += " -X " + stamp
	}
	// Debug information is dropped at link time anyway, and not generating it shortens the build.
	flags := []string{"-mod=mod", "-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false", "-ldflags=" + linkFlags, "-tags=" + strings.Join(s.tags, ",")}
	packages := slices.Sorted(maps.Values(r.programs))

	fmt.Fprintf(s.progress, "  %s: resolving and downloading modules\n", r)
	flags, err := addClock(ctx, s, flags)
	if err != nil {
		return err
	}
	flags = append(flags, r.flags...)
	stale, err := s.runGo(ctx, slices.Concat([]string{"list", "-deps", "-f={{if .Stale}}{{.ImportPath}}{{end}}"}, flags, packages)...)
	if err != nil {
		return err
	}
	stop := reportProgress(r, s.log, strings.Fields(string(stale)), s.progress)
	_, err = s.runGo(ctx, slices.Concat([]string{"build", "-v", "-o", s.output + string(filepath.Separator)}, flags, packages)...)
	stop()
	if err != nil {
		return err
	}
	for name, pkg := range r.programs {
		unversioned, _, _ := module.SplitPathVersion(pkg)
		if err := os.Rename(filepath.Join(s.output, path.Base(unversioned)), filepath.Join(s.output, name)); err != nil {
			return err
		}
	}
	return markClock(s.output, lo.Keys(r.programs))
}

// reportProgress counts the packages that `go build -v` has named in its log, until stopped.
func reportProgress(r recipe, log string, stale []string, progress io.Writer) (stop func()) {
	fmt.Fprintf(progress, "  %s: compiling %d packages\n", r, len(stale))
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		started := time.Now()
		ticker := time.NewTicker(progressInterval)
		defer ticker.Stop()
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
				content, _ := os.ReadFile(log) // only a count is at stake
				fmt.Fprintf(progress, "  %s: %d of %d packages after %s\n",
					r, min(bytes.Count(content, []byte("\n")), len(stale)), len(stale), time.Since(started).Round(time.Second))
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}
