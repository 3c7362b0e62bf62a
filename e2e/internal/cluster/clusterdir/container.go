package clusterdir

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/google/renameio/v2"

	"github.com/plumbline/plumbline/e2e/internal/build/marker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
)

const containerFile = "container"

// ContainerPrefix begins the name of every container of ours.
const ContainerPrefix = "plumbline-"

var ownContainer = regexp.MustCompile(`^` + ContainerPrefix + `[a-z0-9-]+$`)

// Claim notes the name of the cluster's container. It comes before the container, so that none can exist unnoted.
// The name must have a random part: the note is the only proof that the container is ours.
func (d *Dir) Claim(container string) error {
	return renameio.WriteFile(d.Path(containerFile), []byte(container), 0o600, renameio.WithTempDir(d.path))
}

// containerOf returns the container that a folder claims, or "".
func containerOf(path string) string {
	name, _ := os.ReadFile(filepath.Join(path, containerFile)) // most folders have none
	return string(ownContainer.Find(name))
}

// remove deletes a folder after its container, so that a container that stays can be found again.
func remove(ctx context.Context, path string) error {
	if container := containerOf(path); container != "" {
		if err := docker.Remove(ctx, container); err != nil {
			return err
		}
	}
	return marker.Remove(path)
}

// RemoveAbandoned ends the clusters whose programs were killed. Unlike a process, a container does not end with its parent.
func RemoveAbandoned(ctx context.Context) error {
	return withRoot(func(root string) error {
		left, err := scan(root)
		for _, name := range left {
			path := filepath.Join(root, name)
			if _, kept := os.Stat(filepath.Join(path, pidsFile)); errors.Is(kept, fs.ErrNotExist) {
				err = errors.Join(err, remove(ctx, path))
			}
		}
		return err
	})
}
