package build

import (
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
)

// recipeRevision is part of every cache key. Raise it when a change to this package changes what it builds.
const recipeRevision = 2

const linux = "linux"

// recipe says how to make one entry of the cache: either programs, by a Go build, or files, by assemble.
type recipe struct {
	name    string
	module  string
	version string
	// goos is empty for what runs on this machine.
	goos string
	// checkout replaces the module's published source.
	checkout string
	// sourceDigest covers the input that the version does not: our own sources, and a checkout.
	sourceDigest []byte
	// coldMinutes is roughly how long the build takes on 2 cores with an empty Go cache.
	coldMinutes int

	// programs maps each file to build to its main package.
	programs map[string]string
	// librariesOf is the module@version whose go.mod the build starts from, in place of the component's own.
	// The two then share what Go has compiled.
	librariesOf string
	// flags are added to those of go build.
	flags []string
	// stamps are the linker's -X assignments.
	stamps []string
	// stagingVersion is the published version of the modules that the go.mod replaces with its own subfolders.
	stagingVersion string
	// prepare may add to the scratch module, and to the output, before the build.
	prepare func(context.Context, *scratch) error

	files    []string
	assemble func(context.Context, *scratch) error
	// parts are made first, and their folders are given to assemble.
	parts []recipe
}

func (r recipe) key() string {
	input := fmt.Appendf(nil, "%d %q %q %q %x", recipeRevision, r.programs, r.stamps, r.librariesOf, r.sourceDigest)
	if len(r.programs) > 0 {
		input = append(input, clock.RuntimeSource...)
	}
	for _, part := range r.parts {
		input = append(input, part.key()...)
	}
	digest := sha256.Sum256(input)
	return fmt.Sprintf("%s-%s-%s-%s-%x", strings.ToLower(r.name), r.version, r.system(), runtime.GOARCH, digest[:6])
}

func (r recipe) system() string { return cmp.Or(r.goos, runtime.GOOS) }

func (r recipe) forLinux() recipe {
	r.goos = linux
	return r
}

func (r recipe) String() string {
	if r.checkout != "" {
		return r.name + " from " + r.checkout
	}
	return r.name + " " + r.version
}

func (r recipe) builtIn(dir string) bool {
	for _, name := range slices.AppendSeq(slices.Clone(r.files), maps.Keys(r.programs)) {
		if info, err := os.Stat(filepath.Join(dir, name)); err != nil || info.Size() == 0 {
			return false
		}
	}
	return true
}

func digestOf(inputs ...string) []byte {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return digest[:]
}

// embeddedDigest covers all files but tests. Reading what is embedded cannot fail.
func embeddedDigest(files embed.FS) string {
	digest := sha256.New()
	_ = fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := files.ReadFile(name); err == nil && !strings.HasSuffix(name, "_test.go") {
			return hashInto(digest)(name, content)
		}
		return nil
	})
	return string(digest.Sum(nil))
}
