package kindhost

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/google/renameio/v2"
	"github.com/moby/sys/capability"

	"github.com/plumbline/plumbline/e2e/internal/build"
)

// capabilityRefusal is runc's answer when Docker 20.10 asks for every capability on a machine that has dropped one. Later engines ask for those they have.
const capabilityRefusal = "unable to apply caps"

//go:embed unprivileged.sh
var unprivilegedDocker string

var engineFit struct {
	sync.Mutex
	done bool
}

// DroppedCapabilities names the Linux capabilities that nothing started from here can have, as in some sandboxes.
func DroppedCapabilities() (dropped []string) {
	own, err := capability.NewPid2(0)
	if err != nil || own.Load() != nil {
		return nil
	}
	supported, _ := capability.ListSupported() // none, where there are no capabilities
	for _, c := range supported {
		if !own.Get(capability.BOUNDING, c) {
			dropped = append(dropped, strings.ToUpper(c.String()))
		}
	}
	return dropped
}

// FitEngine has kind ask for less than --privileged, if the engine cannot grant that. kind's flags are fixed,
// and it finds docker on the PATH, so this puts a shim there for the rest of the process.
func FitEngine(ctx context.Context, image string) error {
	engineFit.Lock()
	defer engineFit.Unlock()
	dropped := DroppedCapabilities()
	if engineFit.done || len(dropped) == 0 {
		return nil
	}
	_, err := RunBriefly(ctx, "--privileged", "--entrypoint=true", "--", image)
	if err != nil && strings.Contains(err.Error(), capabilityRefusal) {
		err = installShim(dropped)
	}
	engineFit.done = err == nil
	return err
}

func installShim(dropped []string) error {
	docker, lookErr := exec.LookPath("docker")
	cache, cacheErr := build.CacheDir()
	if err := errors.Join(lookErr, cacheErr); err != nil {
		return err
	}
	script := shim(docker, dropped)
	dir := filepath.Join(cache, "docker", fmt.Sprintf("%.6x", sha256.Sum256(script)))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(dir, "docker"), script, 0o755, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return os.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}

func shim(docker string, dropped []string) []byte {
	drops := "--cap-drop=" + strings.Join(dropped, " --cap-drop=")
	return []byte(strings.NewReplacer("@DOCKER@", shellescape.Quote(docker), "@DROPS@", shellescape.Quote(drops)).Replace(unprivilegedDocker))
}
