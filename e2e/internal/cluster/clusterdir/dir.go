// Package clusterdir manages the folders of clusters, through which one plumbline finds those that another left.
//
// A folder is locked while the program that made it is using it. An unlocked one was either
// kept, and then lists its processes, or abandoned by a program that was killed. Either may claim a container.
// A folder without plumbline's marker is the user's, and is never touched.
package clusterdir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/gofrs/flock"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/build/marker"
)

const pidsFile = "pids.json"

// LogsDir holds the components' logs.
const LogsDir = "logs"

// ErrExists says that a cluster of that name is running.
var ErrExists = errors.New("is already running")

var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CheckName rejects a name that cannot be a cluster's.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("invalid cluster name %q: use up to 63 lower-case letters, digits and inner dashes", name)
	}
	return nil
}

// Dir is the locked folder of one cluster.
type Dir struct {
	path string
	lock *flock.Flock
}

// Create makes a cluster's folder, after clearing away those of clusters that no longer run.
func Create(name string) (*Dir, error) {
	if err := CheckName(name); err != nil {
		return nil, err
	}
	var dir *Dir
	err := withRoot(func(root string) error {
		if _, err := scan(root); err != nil {
			return err
		}
		path := filepath.Join(root, name)
		if err := marker.Mkdir(path); errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("the cluster %s %w", name, ErrExists)
		} else if err != nil {
			return err
		}
		dir = &Dir{path: path, lock: folderLock(path)}
		return dir.lock.Lock()
	})
	return dir, err
}

// Path returns the absolute path of a file in the folder.
func (d *Dir) Path(name string) string { return filepath.Join(d.path, name) }

// Keep notes the cluster's processes, so that it survives being unlocked.
func (d *Dir) Keep(pids []int) error { return d.Store(pidsFile, pids) }

// Unlock hands the folder over to whoever comes next.
func (d *Dir) Unlock() { _ = d.lock.Close() }

// Remove deletes the folder, and the container that it claims.
func (d *Dir) Remove(ctx context.Context) error {
	defer d.Unlock()
	return remove(ctx, d.path)
}

// withRoot runs do alone among all plumblines that share the cache, so that none sees a folder before it is locked.
func withRoot(do func(root string) error) error {
	cache, err := build.CacheDir()
	if err != nil {
		return err
	}
	root := filepath.Join(cache, "clusters")
	if err := os.MkdirAll(root, 0o700); err != nil {
		return err
	}
	lock := folderLock(root)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do(root)
}

func folderLock(path string) *flock.Flock { return flock.New(path, flock.SetFlag(os.O_RDONLY)) }
