package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/version"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

// firstSwitchingGo is the first Go that can download another, and run that in its place.
const firstSwitchingGo = "go1.21"

// Go says which Go builds the components.
type Go struct {
	// Installed is the version on the PATH, and Used the one that builds.
	Installed, Used string
}

// FindGo chooses a Go of at least the language version that plumbline was built with. It downloads nothing.
func FindGo(ctx context.Context) (Go, error) {
	cmd := exec.CommandContext(ctx, "go", "env", "GOVERSION")
	cmd.Dir, cmd.Env = "/", append(cmd.Environ(), "GOTOOLCHAIN=local")
	printed, err := cmd.Output()
	if err != nil {
		return Go{}, err
	}
	// Only Go 1.15 and older print nothing.
	return chooseGo(cmp.Or(bareVersion(string(printed)), "go1.15"), os.Getenv("GOTOOLCHAIN"), runtime.Version()), nil
}

func chooseGo(installed, setting, own string) Go {
	own = bareVersion(own)
	tooOld := func(v string) bool { return version.Compare(version.Lang(v), version.Lang(own)) < 0 }
	pinned, _, _ := strings.Cut(setting, "+")
	switch {
	case version.IsValid(pinned) && !tooOld(pinned):
		return Go{installed, pinned}
	case version.IsValid(installed) && tooOld(installed):
		return Go{installed, own}
	}
	return Go{installed, installed}
}

// bareVersion drops the experiments that a version may list, as in "go1.27.3 X:nodwarf5".
func bareVersion(full string) string {
	bare, _, _ := strings.Cut(strings.TrimSpace(full), " ")
	bare, _, _ = strings.Cut(bare, "-X:")
	return bare
}

// Notice is the line that tells the user of a switch, or "" if there is none.
func (g Go) Notice() string {
	if g.Used == g.Installed {
		return ""
	}
	return fmt.Sprintf("using %s in place of the %s on the PATH; it is downloaded once", g.Used, g.Installed)
}

// goCommand is a go program, with the environment that makes it the chosen Go.
type goCommand struct {
	program string
	env     []string
}

// noticed holds the notices that this process has printed.
var noticed sync.Map

// newGoCommand overrides GOTOOLCHAIN=local, which the official images and setup-go set for every job.
// With "+auto", a release or a checkout that needs a still newer Go gets that too.
func newGoCommand(ctx context.Context, progress io.Writer) (goCommand, error) {
	chosen, err := FindGo(ctx)
	if err != nil {
		return goCommand{}, fmt.Errorf("plumbline builds its components with Go, which is not on the PATH or does not run: %w", err)
	}
	if chosen.Used == chosen.Installed {
		return goCommand{"go", []string{"GOTOOLCHAIN=auto"}}, nil
	}
	if _, said := noticed.LoadOrStore(chosen, true); !said {
		fmt.Fprintln(progress, chosen.Notice())
	}
	if version.Compare(chosen.Installed, firstSwitchingGo) >= 0 {
		return goCommand{"go", []string{"GOTOOLCHAIN=" + chosen.Used + "+auto"}}, nil
	}
	c, err := openCache(io.Discard)
	if err != nil {
		return goCommand{}, err
	}
	root, err := c.ensure(ctx, goRecipe(chosen.Used))
	return goCommand{filepath.Join(root, "bin", "go"), []string{"GOTOOLCHAIN=auto", "GOROOT=" + root}}, err
}

// goRecipe unpacks a toolchain for a Go that is too old to do so itself. Any Go can download one, as it is a module.
func goRecipe(name string) recipe {
	return recipe{name: "Go", version: name, files: []string{"bin/go"}, assemble: func(ctx context.Context, s *scratch) error {
		s.goTool = goCommand{program: "go"}
		source, err := s.download(ctx, fmt.Sprintf("golang.org/toolchain@v0.0.1-%s.%s-%s", name, runtime.GOOS, runtime.GOARCH))
		if err != nil {
			return err
		}
		// A module keeps no file modes, and may hold no go.mod but its own.
		return errors.Join(os.CopyFS(s.output, os.DirFS(source)), fs.WalkDir(os.DirFS(s.output), ".", func(name string, file fs.DirEntry, err error) error {
			switch path := filepath.Join(s.output, name); {
			case err != nil:
				return err
			case file.Name() == "_go.mod":
				return os.Rename(path, filepath.Join(filepath.Dir(path), "go.mod"))
			case strings.HasPrefix(name, "bin/") || strings.HasPrefix(name, "pkg/tool/"):
				return os.Chmod(path, 0o755)
			}
			return nil
		}))
	}}
}
