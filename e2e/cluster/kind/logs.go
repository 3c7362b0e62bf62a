package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/process"
)

const (
	containerLogsDir = "/var/log/containers/"
	gatherTimeout    = 30 * time.Second
)

// services are the components that systemd runs.
var services = []string{"kubelet", "containerd"}

// logs copies the logs in the node into one growing file for each component, as a local cluster has them.
type logs struct {
	node, dir string

	mu      sync.Mutex
	sources map[string]*source
}

// source is a container's log file in the node, and how much of it has been copied.
type source struct {
	path   string
	copied int
}

func newLogs(node, dir string) *logs {
	return &logs{node: node, dir: dir, sources: map[string]*source{}}
}

func (l *logs) pathOf(component string) string { return filepath.Join(l.dir, component+".log") }

func (l *logs) follow(component, path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sources[component] = &source{path: path}
}

// finish copies the rest of a container's log, and stops following it.
func (l *logs) finish(ctx context.Context, component string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer delete(l.sources, component)
	return l.copyContainer(ctx, component)
}

// gather copies what is new, and returns the files, even if some could not be brought up to date.
func (l *logs) gather(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gatherTimeout)
	defer cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	var copies errgroup.Group
	for component := range l.sources {
		copies.Go(func() error { return l.copyContainer(ctx, component) })
	}
	for _, service := range services {
		copies.Go(func() error {
			entries, err := docker.Exec(ctx, l.node, "journalctl", "--no-pager", "--quiet", "--output=cat", "--unit="+service, "--cursor-file=/run/plumbline-"+service)
			return errors.Join(err, l.append(service, entries))
		})
	}
	err := copies.Wait()
	files, listErr := os.ReadDir(l.dir)
	var paths []string
	for _, file := range files {
		paths = append(paths, filepath.Join(l.dir, file.Name()))
	}
	return paths, errors.Join(err, listErr)
}

// endOf quotes a component's last lines, for the end of an error message.
func (l *logs) endOf(component string) string {
	ctx, cancel := context.WithTimeout(context.Background(), gatherTimeout)
	defer cancel()
	if err := l.finish(ctx, component); err != nil {
		return fmt.Sprintf("\nits log cannot be read: %v", err)
	}
	return process.LogEnd(l.pathOf(component))
}

func (l *logs) copyContainer(ctx context.Context, component string) error {
	from := l.sources[component]
	if from == nil {
		return nil
	}
	fresh, err := docker.Exec(ctx, l.node, "tail", "--bytes=+"+strconv.Itoa(from.copied+1), from.path)
	if err != nil {
		return fmt.Errorf("reading the log of %s: %w", component, err)
	}
	fresh = fresh[:bytes.LastIndexByte(fresh, '\n')+1]
	from.copied += len(fresh)
	return l.append(component, unwrapLines(fresh))
}

// unwrapLines turns the container runtime's "TIME STREAM F|P TEXT" back into what the program wrote. P marks part of a long line.
func unwrapLines(log []byte) (written []byte) {
	for line := range bytes.Lines(log) {
		if fields := bytes.SplitN(line, []byte(" "), 4); len(fields) == 4 {
			line = fields[3]
			if string(fields[2]) == "P" {
				line = bytes.TrimSuffix(line, []byte("\n"))
			}
		}
		written = append(written, line...)
	}
	return written
}

func (l *logs) append(component string, content []byte) error {
	file, err := os.OpenFile(l.pathOf(component), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}
