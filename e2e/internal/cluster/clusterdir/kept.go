package clusterdir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline/plumbline/e2e/internal/build/marker"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

const (
	exitPollInterval = 20 * time.Millisecond
	exitTimeout      = 30 * time.Second
)

// Kept returns the names of the clusters that were left running, on purpose or not, and clears away the folders of dead ones.
func Kept() (names []string, err error) {
	err = withRoot(func(root string) error {
		names, err = scan(root)
		return err
	})
	return names, err
}

// Stop ends a cluster that [Kept] lists, and removes its folder.
func Stop(ctx context.Context, name string) error {
	return withRoot(func(root string) error {
		kept, err := scan(root)
		if err != nil || !slices.Contains(kept, name) {
			return err
		}
		path := filepath.Join(root, name)
		err = wait.PollUntilContextTimeout(ctx, exitPollInterval, exitTimeout, true, func(context.Context) (bool, error) {
			own, unsure := survivors(path)
			for _, pid := range own {
				_ = syscall.Kill(pid, syscall.SIGKILL) // one that stays shows in the next round
			}
			return len(own)+len(unsure) == 0, nil
		})
		if err != nil {
			return fmt.Errorf("the processes %v of cluster %s did not end: %w", slices.Concat(survivors(path)), name, err)
		}
		return remove(ctx, path)
	})
}

func scan(root string) (kept []string, err error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(root, entry.Name())
		if !marker.Has(path) {
			continue
		}
		lock := folderLock(path)
		unused, err := lock.TryLock()
		if unused && (anySurvive(path) || containerOf(path) != "") {
			kept = append(kept, entry.Name())
		} else if unused {
			err = marker.Remove(path)
		}
		// Its owner may have removed the folder since it was listed.
		if err := errors.Join(err, lock.Close()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return kept, nil
}

// survivors returns the cluster's processes that still run. An id may have been reused since it was noted, so a process is
// the cluster's own only if it works in its folder. One whose folder cannot be told is neither killed nor given up on.
func survivors(path string) (own, unsure []int) {
	folder, statErr := os.Stat(path)
	content, readErr := os.ReadFile(filepath.Join(path, pidsFile))
	var pids []int
	if statErr != nil || readErr != nil || json.Unmarshal(content, &pids) != nil {
		return nil, nil
	}
	for _, pid := range pids {
		p := &process.Process{Pid: int32(pid)}
		cwd, err := p.Cwd()
		if err == nil {
			if info, err := os.Stat(cwd); err == nil && os.SameFile(info, folder) {
				own = append(own, pid)
			}
		} else if status, _ := p.Status(); syscall.Kill(pid, 0) == nil && !slices.Contains(status, process.Zombie) {
			unsure = append(unsure, pid)
		}
	}
	return own, unsure
}

func anySurvive(path string) bool { return len(slices.Concat(survivors(path))) > 0 }

// Reopen locks the folder of a cluster that [Kept] lists.
func Reopen(name string) (*Dir, error) {
	var dir *Dir
	err := withRoot(func(root string) error {
		kept, err := scan(root)
		if err != nil {
			return err
		}
		if !slices.Contains(kept, name) {
			return usererr.BadInput(fmt.Errorf("no cluster %q was left running, or another plumbline is using it; valid choices: %s", name, cmp.Or(strings.Join(kept, ", "), "none")))
		}
		path := filepath.Join(root, name)
		dir = &Dir{path: path, lock: folderLock(path)}
		return dir.lock.Lock()
	})
	return dir, err
}

// PIDs returns the processes of a kept cluster that still run.
func (d *Dir) PIDs() []int {
	own, _ := survivors(d.path)
	return own
}

// Kill ends one of those, and returns once its ports are free.
func (d *Dir) Kill(ctx context.Context, pid int) error {
	if !slices.Contains(d.PIDs(), pid) {
		return nil
	}
	_ = syscall.Kill(pid, syscall.SIGKILL) // one that stays shows in the wait
	return wait.PollUntilContextTimeout(ctx, exitPollInterval, exitTimeout, false, func(context.Context) (bool, error) {
		return !slices.Contains(slices.Concat(survivors(d.path)), pid), nil
	})
}

// Store leaves a value in the folder, for whoever reopens it.
func (d *Dir) Store[T any](file string, value T) error {
	content, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return os.WriteFile(d.Path(file), content, 0o600)
}
