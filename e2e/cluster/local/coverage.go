package local

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline/plumbline/e2e/internal/build"
)

const (
	flushInterval = 2 * time.Millisecond
	flushTimeout  = 30 * time.Second
)

func (c *Cluster) covdata() string { return filepath.Join(c.binaries.Karpenter, build.Covdata) }

func (c *Cluster) covered() bool {
	_, err := os.Stat(c.covdata())
	return err == nil
}

func (c *Cluster) counterFiles() []string {
	names, _ := fs.Glob(os.DirFS(c.dir.Path(coverageDir)), "covcounters.*") // the pattern is valid
	return names
}

// flushCoverage has a running Karpenter write its counters, which a kill would lose.
func (c *Cluster) flushCoverage(ctx context.Context) error {
	if !c.covered() {
		return nil
	}
	before := len(c.counterFiles())
	if !c.supervisor.signal(karpenter, syscall.SIGUSR1) {
		return nil
	}
	err := wait.PollUntilContextTimeout(ctx, flushInterval, flushTimeout, false, func(context.Context) (bool, error) {
		return len(c.counterFiles()) > before || c.Alive().Err() != nil, nil
	})
	if err != nil {
		return fmt.Errorf("waiting for Karpenter to write its coverage: %w", err)
	}
	return nil
}

// Coverage returns a profile of what Karpenter has run since the last call, in the format of go test. It takes a build from plumbline run --cover.
func (c *Cluster) Coverage(ctx context.Context) ([]byte, error) {
	if c.dir == nil {
		return nil, c.notRunning()
	}
	if err := c.flushCoverage(ctx); err != nil {
		return nil, err
	}
	dir := c.dir.Path(coverageDir)
	profile := filepath.Join(dir, "profile")
	// Its list of folders is split at commas, which a path may have. The package main is ours, and go tool cover would not find it.
	convert := exec.CommandContext(ctx, c.covdata(), "textfmt", "-i=.", "-pkg=.../pkg/...", "-o="+profile)
	convert.Dir = dir
	if output, err := convert.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("reading Karpenter's coverage: %w: %s", err, output)
	}
	content, err := os.ReadFile(profile)
	for _, name := range c.counterFiles() {
		err = cmp.Or(err, os.Remove(filepath.Join(dir, name)))
	}
	return content, err
}
