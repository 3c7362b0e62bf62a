package sonobuoy

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/build/image"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

const (
	program    = "/usr/local/bin/plumbline"
	libraryDir = "/usr/local/lib"
)

// WriteImage writes an archive of an image that holds a static plumbline for Linux or, if none is given, this program.
func (p *Plugin) WriteImage(dest, binary string) (err error) {
	own := binary == ""
	if own {
		if binary, err = os.Executable(); err != nil {
			return err
		}
	}
	file, err := elf.Open(binary)
	if err != nil {
		return usererr.BadInput(fmt.Errorf("%s is not a program for Linux (%w); give --binary one that is built with GOOS=linux", binary, err))
	}
	defer file.Close()
	architecture, known := map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}[file.Machine]
	if !known {
		return usererr.BadInput(fmt.Errorf("%s is for %s; valid choices: amd64, arm64", binary, file.Machine))
	}
	entries := []image.Entry{{Path: program, Mode: 0o755, Source: binary}, {Path: "/tmp", Mode: fs.ModeDir}}
	if loader, dynamic := lo.Find(file.Progs, func(segment *elf.Prog) bool { return segment.Type == elf.PT_INTERP }); dynamic {
		if !own || runtime.GOOS != "linux" {
			return usererr.BadInput(fmt.Errorf("--binary %s needs shared libraries; build it with CGO_ENABLED=0", binary))
		}
		libraries, err := ownLibraries(loader)
		if err != nil {
			return fmt.Errorf("finding this program's shared libraries: %w", err)
		}
		entries = append(entries, libraries...)
	}
	return image.WriteArchive(dest, image.Image{Tag: p.Image, Architecture: architecture, Entries: entries, Config: v1.Config{
		Entrypoint: []string{program}, Env: []string{"LD_LIBRARY_PATH=" + libraryDir, "GODEBUG=netdns=go", "TMPDIR=" + resultsDir},
	}})
}

// ownLibraries returns what a plain `go install` links to: the loader, and the libraries that it has mapped into this process.
func ownLibraries(loader *elf.Prog) ([]image.Entry, error) {
	name, err := io.ReadAll(loader.Open())
	if err != nil {
		return nil, err
	}
	loaderPath := string(bytes.TrimRight(name, "\x00"))
	entries := []image.Entry{{Path: loaderPath, Mode: 0o755, Source: loaderPath}}
	mapped, err := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mapped)) {
		_, source, _ := strings.Cut(strings.TrimSpace(line), " /")
		if library, err := elf.Open("/" + source); err == nil {
			names, _ := library.DynString(elf.DT_SONAME)
			for _, name := range names {
				entries = append(entries, image.Entry{Path: path.Join(libraryDir, name), Mode: 0o755, Source: "/" + source})
			}
			_ = library.Close()
		}
	}
	return lo.UniqBy(entries, func(entry image.Entry) string { return entry.Path }), err
}
