package build

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/plumbline/plumbline/e2e/internal/build/marker"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

// Entry is one folder of the cache.
type Entry struct {
	Name  string
	Bytes int64
	Built time.Time
	// Current says that this plumbline uses it for a release that it knows. A checkout's build is never current.
	Current bool
	// NodeImage is the name under which Docker may hold a copy.
	NodeImage string
}

// Contents lists the cache, by name.
func Contents() ([]Entry, error) {
	c, err := openCache(io.Discard)
	if err != nil {
		return nil, err
	}
	folders, err := os.ReadDir(filepath.Join(c.dir, finishedDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	current, err := currentKeys()
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, folder := range folders {
		if !marker.Has(filepath.Join(c.dir, finishedDir, folder.Name())) {
			continue
		}
		entry := Entry{Name: folder.Name(), Current: current[folder.Name()]}
		if strings.HasPrefix(entry.Name, nodeImageName+"-") {
			entry.NodeImage = nodeImageTag(entry.Name)
		}
		if err := entry.measure(filepath.Join(c.dir, finishedDir, entry.Name)); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (e *Entry) measure(dir string) error {
	return filepath.WalkDir(dir, func(_ string, file fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		if info.Mode().IsRegular() && file.Name() != marker.File {
			e.Bytes += info.Size()
		}
		if info.ModTime().After(e.Built) {
			e.Built = info.ModTime()
		}
		return nil
	})
}

func currentKeys() (map[string]bool, error) {
	recipes := []recipe{kwokRecipe(), helmRecipe(), goRecipe(bareVersion(runtime.Version()))}
	for _, p := range providers.All() {
		if p.Source().Simulator != nil {
			recipes = append(recipes, simulatorRecipe(p))
		}
		for _, version := range p.Product().Versions() {
			karpenter := provider.ControllerOf(p, version)
			controller, controllerErr := controllerRecipe(karpenter)
			addons, addonsErr := addonsRecipe(karpenter)
			if err := errors.Join(controllerErr, addonsErr); err != nil {
				return nil, err
			}
			recipes = append(recipes, controller, withCoverage(controller, p.Source()), addons, crdsRecipe(karpenter))
		}
		for _, newest := range p.Product().Newest {
			recipes = append(recipes, crdsRecipe(provider.ControllerOf(p, p.Product().OfMinor(newest))))
		}
	}
	for _, version := range release.KubernetesVersions() {
		recipes = append(recipes, nodeImageRecipe(version, false), nodeImageRecipe(version, true), controlPlaneRecipe(version), kubectlRecipe(version))
	}
	keys := map[string]bool{}
	for i := 0; i < len(recipes); i++ {
		keys[recipes[i].key()] = true
		recipes = append(recipes, recipes[i].parts...)
	}
	return keys, nil
}

// ErrInUse says that nothing was pruned.
var ErrInUse = errors.New("another plumbline is using the cache; prune it once that has ended")

// Prune removes what builds left unfinished, and the entries that are not current, or all. It calls removing before each entry goes.
func Prune(all bool, removing func(Entry)) error {
	c, err := openCache(io.Discard)
	if err != nil {
		return err
	}
	lock := c.useLock()
	defer lock.Close()
	if locked, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if !locked {
		return ErrInUse
	}
	entries, err := Contents()
	if err != nil {
		return err
	}
	var errs []error
	for _, entry := range entries {
		if all || !entry.Current {
			removing(entry)
			errs = append(errs, marker.Remove(filepath.Join(c.dir, finishedDir, entry.Name)))
		}
	}
	unfinished, _ := os.ReadDir(filepath.Join(c.dir, unfinishedDir)) // there is none before the first build
	for _, leftover := range unfinished {
		if dir := filepath.Join(c.dir, unfinishedDir, leftover.Name()); marker.Has(dir) {
			errs = append(errs, marker.Remove(dir))
		}
	}
	return errors.Join(errs...)
}

// cacheLocks keeps the lock of each cache that this process has taken anything from, until the process ends.
var cacheLocks sync.Map

// lockAgainstPruning protects what a run will start later, such as Karpenter after a reset.
func (c cache) lockAgainstPruning() error {
	if _, locked := cacheLocks.Load(c.dir); locked {
		return nil
	}
	lock := c.useLock()
	err := os.MkdirAll(lock.Path(), 0o755)
	if err == nil {
		err = lock.RLock()
	}
	if err != nil {
		return fmt.Errorf("the cache cannot be used (%w); set %s to another folder", err, CacheVariable)
	}
	cacheLocks.Store(c.dir, lock)
	return nil
}

func (c cache) useLock() *flock.Flock {
	return flock.New(filepath.Join(c.dir, finishedDir), flock.SetFlag(os.O_RDONLY))
}
