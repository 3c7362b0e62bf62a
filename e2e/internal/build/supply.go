package build

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
)

// want asks for a recipe's folder.
type want struct {
	recipe recipe
	folder *string
}

// Backlog is what must be built before a cluster can start.
type Backlog struct {
	Names []string
	// Minutes is roughly the most that it takes on 2 cores.
	Minutes int
	// Debian and Kubernetes say that it includes a node image's root file system, and a compilation of Kubernetes.
	Debian, Kubernetes bool
	// Folders are those of the cache, built yet or not, that spare a later run these builds.
	Folders []string

	keys []string
}

func (b Backlog) String() string {
	return fmt.Sprintf("not cached yet: %s; that takes up to about %d min on 2 cores, once", strings.Join(b.Names, ", "), max(b.Minutes, 1))
}

func backlogOf(wants []want) (backlog Backlog, _ error) {
	c, err := openCache(io.Discard)
	if err != nil {
		return backlog, err
	}
	for _, w := range wants {
		backlog.add(c, w.recipe)
		backlog.Folders = append(backlog.Folders, c.lasting(w.recipe)...)
	}
	return backlog, nil
}

func (b *Backlog) add(c cache, r recipe) {
	if c.has(r) || slices.Contains(b.keys, r.key()) {
		return
	}
	for _, part := range r.parts {
		b.add(c, part)
	}
	b.keys, b.Names, b.Minutes = append(b.keys, r.key()), append(b.Names, r.String()), b.Minutes+r.coldMinutes
	b.Debian, b.Kubernetes = b.Debian || r.name == debianRecipe().name, b.Kubernetes || r.stagingVersion != ""
}

// supply makes what is wanted, in order. Before it starts, it checks for tools and says how long it will take.
func supply(ctx context.Context, wants []want, progress io.Writer) error {
	c, err := openCache(progress)
	if err == nil {
		err = c.lockAgainstPruning()
	}
	if err != nil {
		return err
	}
	backlog, err := backlogOf(wants)
	if err == nil && backlog.Debian {
		err = CheckNodeImageTools()
	}
	if err != nil {
		return err
	}
	if len(backlog.Names) > 0 {
		fmt.Fprintln(progress, backlog)
	}
	if backlog.Kubernetes {
		fmt.Fprintln(progress, "to skip the build of Kubernetes: --prebuilt downloads its official binaries, and on local --binaries DIR takes your own")
	}
	for _, w := range wants {
		if *w.folder, err = c.ensure(ctx, w.recipe); err != nil {
			return err
		}
	}
	return nil
}

// lasting leaves out what is made of a checkout, which its next commit makes useless.
func (c cache) lasting(r recipe) (folders []string) {
	if r.checkout == "" {
		return []string{c.entry(r)}
	}
	for _, part := range r.parts {
		folders = append(folders, c.lasting(part)...)
	}
	return folders
}
