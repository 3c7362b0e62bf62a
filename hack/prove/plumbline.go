package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// clustersPerCore keeps the cores busy on the virtual clock.
const clustersPerCore = 2

// plumbline is the path of the program.
type plumbline string

func (p plumbline) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

// output returns what a command prints, and passes its complaints on.
func output(cmd *exec.Cmd) (string, error) {
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	return string(printed), err
}

func (p plumbline) list[T any](ctx context.Context, flags ...string) (entries []T, _ error) {
	listing, err := output(p.command(ctx, append([]string{"list", "--format=json"}, flags...)...))
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal([]byte(listing), &entries)
	return entries, err
}

func (p plumbline) warm(ctx context.Context, flags ...string) error {
	cmd := p.command(ctx, append([]string{"cache", "warm"}, flags...)...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

type listedSpec struct {
	ID          string
	KnownIssues []struct{}
}

type result struct {
	ID, Status, Reason string
	Seconds            float64
	Failure            struct{ Invariant string }
	KnownIssue         struct{ Number int }
}

// run is some specs under some flags.
type run struct {
	folder       string
	flags, specs []string
	results      map[string]result
	seconds      float64
}

func (r *run) String() string { return strings.Join(r.flags, " ") }

// runAll fills in the runs' results, making as many at a time as the machine has room for.
func (p plumbline) runAll(ctx context.Context, runs []*run) error {
	room := clustersPerCore * runtime.GOMAXPROCS(0)
	clusters := semaphore.NewWeighted(int64(room))
	var group errgroup.Group
	for _, r := range runs {
		needed := min(len(r.specs), room)
		if err := clusters.Acquire(ctx, int64(needed)); err != nil {
			return errors.Join(err, group.Wait())
		}
		group.Go(func() error {
			defer clusters.Release(int64(needed))
			return p.run(ctx, r, "-p="+strconv.Itoa(needed))
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (p plumbline) run(ctx context.Context, r *run, more ...string) error {
	file := filepath.Join(r.folder, "results.json")
	args := slices.Concat([]string{"run", "--focus=^(" + strings.Join(r.specs, "|") + ")$", "--artifacts=" + r.folder}, r.flags, more)
	printed, err := p.command(ctx, args...).CombinedOutput()
	// Failures and errors are in the results. After any other end those may be an earlier run's.
	if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || exit.ExitCode() != 1 && exit.ExitCode() != 3) {
		return fmt.Errorf("%s: %w\n%s", r, err, printed)
	}
	var stored struct {
		WallSeconds float64
		Specs       []result
	}
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	r.seconds, r.results = stored.WallSeconds, lo.KeyBy(stored.Specs, func(r result) string { return r.ID })
	for _, result := range stored.Specs {
		fmt.Fprintln(os.Stderr, r, result.ID, result.Status)
	}
	return err
}

// expect returns an error unless a spec has ended with the status.
func (r *run) expect(spec, status string) error {
	if got := r.results[spec]; got.Status != status {
		return fmt.Errorf("%s with %s is %q, and should be %s; see %s. %s", spec, r, got.Status, status, r.folder, got.Reason)
	}
	return nil
}
