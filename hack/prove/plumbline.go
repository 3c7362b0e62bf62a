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
	"strconv"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// clustersPerCore is what plumbline itself would use.
const clustersPerCore = 4

// plumbline is the path of the program.
type plumbline string

func (p plumbline) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (p plumbline) list[T any](ctx context.Context, flags ...string) (entries []T, _ error) {
	cmd := p.command(ctx, append([]string{"list", "--format=json"}, flags...)...)
	cmd.Stderr = os.Stderr
	listing, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	return entries, json.Unmarshal(listing, &entries)
}

func (p plumbline) warm(ctx context.Context, flags ...string) error {
	cmd := p.command(ctx, append([]string{"cache", "warm"}, flags...)...)
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

type listedSpec struct{ ID string }

type result struct {
	ID, Status, Reason string
	Failure            struct{ Invariant string }
	KnownIssue         struct{ Number int }
}

// run is some specs under one flag.
type run struct {
	folder, flag string
	specs        []string
	results      map[string]result
}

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
			return p.run(ctx, r, needed)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

func (p plumbline) run(ctx context.Context, r *run, workers int) error {
	file := filepath.Join(r.folder, "results.json")
	output, err := p.command(ctx, "run", r.flag, "--focus=^("+strings.Join(r.specs, "|")+")$", "--artifacts="+r.folder, "-p="+strconv.Itoa(workers)).CombinedOutput()
	// Failures and errors are in the results. After any other end those may be an earlier run's.
	if exit, exited := errors.AsType[*exec.ExitError](err); err != nil && (!exited || exit.ExitCode() != 1 && exit.ExitCode() != 3) {
		return fmt.Errorf("%s: %w\n%s", r.flag, err, output)
	}
	var stored struct{ Specs []result }
	content, err := os.ReadFile(file)
	if err == nil {
		err = json.Unmarshal(content, &stored)
	}
	r.results = lo.KeyBy(stored.Specs, func(r result) string { return r.ID })
	for _, result := range stored.Specs {
		fmt.Fprintln(os.Stderr, r.flag, result.ID, result.Status)
	}
	return err
}

// expect returns an error unless a spec has ended with the status.
func (r *run) expect(spec, status string) error {
	if got := r.results[spec]; got.Status != status {
		return fmt.Errorf("%s with %s is %q, and should be %s; see %s. %s", spec, r.flag, got.Status, status, r.folder, got.Reason)
	}
	return nil
}
