package build

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"

	"golang.org/x/mod/modfile"

	"github.com/plumbline/plumbline/e2e/internal/process"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// scratchModule is plumbline's own path, so that our sources keep their imports when written into a scratch module.
const scratchModule = "github.com/plumbline/plumbline"

// scratch is a throwaway Go module that depends on one component, at the versions that the component itself pins.
type scratch struct {
	dir    string
	output string
	temp   string
	log    string
	// source is the component's own tree. It is only ever read.
	source string
	goos   string
	// tags are the build tags.
	tags []string
	// parts are the folders of the recipe's parts.
	parts    []string
	progress io.Writer
	// goTool is chosen when it is first needed.
	goTool goCommand
}

func newScratch(ctx context.Context, r recipe, work string, progress io.Writer) (*scratch, error) {
	s := &scratch{
		dir:      filepath.Join(work, "module"),
		output:   filepath.Join(work, "output"),
		temp:     filepath.Join(work, "temp"),
		log:      filepath.Join(work, "go.log"),
		source:   r.checkout,
		goos:     r.system(),
		progress: progress,
	}
	err := errors.Join(os.MkdirAll(s.output, 0o755), os.MkdirAll(s.temp, 0o755), s.write("go.mod", []byte("module "+scratchModule+"\n")))
	if err != nil || r.module == "" {
		return s, err
	}
	if s.source == "" {
		if s.source, err = s.download(ctx, r.module+"@"+r.version); err != nil {
			return nil, err
		}
	}
	pins := s.source
	if r.librariesOf != "" {
		if pins, err = s.download(ctx, r.librariesOf); err != nil {
			return nil, err
		}
	}
	goMod, err := scratchGoMod(r, pins)
	if err != nil {
		return nil, err
	}
	goSum, err := os.ReadFile(filepath.Join(pins, "go.sum"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return s, errors.Join(s.write("go.mod", goMod), s.write("go.sum", goSum))
}

// scratchGoMod turns the go.mod in source into one that requires the component.
// Its replacements must be repeated, as Go honours only those of the main module.
func scratchGoMod(r recipe, source string) ([]byte, error) {
	file, err := readGoMod(source)
	if err != nil {
		return nil, err
	}
	file.DropToolchainStmt()
	errs := []error{file.AddModuleStmt(scratchModule), file.AddRequire(r.module, r.version)}
	for _, replace := range file.Replace {
		switch old, target := replace.Old, replace.New.Path; {
		case !modfile.IsDirectoryPath(target) || filepath.IsAbs(target):
		case r.stagingVersion != "":
			errs = append(errs, file.AddReplace(old.Path, old.Version, old.Path, r.stagingVersion))
		default:
			errs = append(errs, file.AddReplace(old.Path, old.Version, filepath.Join(source, target), ""))
		}
	}
	if r.checkout != "" {
		errs = append(errs, file.AddReplace(r.module, "", r.checkout, ""))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	file.Cleanup()
	return file.Format()
}

func readGoMod(dir string) (*modfile.File, error) {
	path := filepath.Join(dir, "go.mod")
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return modfile.Parse(path, content, nil)
}

var noSuchVersion = regexp.MustCompile(`unknown revision|invalid version|404 Not Found|410 Gone`)

// download fetches a module, verified by the go command, and returns its folder.
func (s *scratch) download(ctx context.Context, query string) (string, error) {
	output, err := s.runGo(ctx, "mod", "download", "-json", query)
	var module struct{ Dir, Error string }
	jsonErr := json.Unmarshal(output, &module)
	if err == nil {
		err = jsonErr
	}
	if noSuchVersion.MatchString(module.Error) {
		return "", usererr.BadInput(fmt.Errorf("there is no release %s: %s", query, module.Error))
	}
	if module.Error != "" {
		return "", fmt.Errorf("downloading %s: %s", query, module.Error)
	}
	return module.Dir, err
}

func (s *scratch) write(name string, content []byte) error {
	path := filepath.Join(s.dir, filepath.FromSlash(name))
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}

// runGo runs go in the module and returns its standard output.
func (s *scratch) runGo(ctx context.Context, args ...string) (_ []byte, err error) {
	if s.goTool.program == "" {
		if s.goTool, err = newGoCommand(ctx, s.progress); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(s.goTool.program, args...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.goTool.env...)
	// The user's proxy and checksum settings apply. Those that would change what is built do not.
	cmd.Env = append(cmd.Env, "GOWORK=off", "GO111MODULE=on", "GOFLAGS=-buildvcs=false", "CGO_ENABLED=0",
		"GOOS="+s.goos, "GOARCH="+runtime.GOARCH, "GOTMPDIR="+s.temp)
	return s.run(ctx, "go "+args[0], cmd)
}

// run returns a command's standard output. The log holds the latest command's errors.
func (s *scratch) run(ctx context.Context, name string, cmd *exec.Cmd) ([]byte, error) {
	if err := os.WriteFile(s.log, nil, 0o644); err != nil {
		return nil, err
	}
	var output bytes.Buffer
	cmd.Stdout = &output
	err := process.Run(ctx, name, cmd, s.log)
	return output.Bytes(), err
}
