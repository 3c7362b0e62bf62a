package build

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// DebianMirrorVariable names the apt mirror that a node image's packages come from. Unset, it is mmdebstrap's choice.
const DebianMirrorVariable = "PLUMBLINE_DEBIAN_MIRROR"

const (
	debianRelease = "bookworm"
	rootFile      = "root.tar"
)

var debianPackages = []string{
	"systemd", "conntrack", "iptables", "iproute2", "ethtool", "mount", "kmod", "procps", "jq", "runc", "containernetworking-plugins",
}

// dropHostUnits keeps systemd from starting what only a real machine needs, such as consoles and udev.
const dropHostUnits = `cd "$1" && rm -f etc/systemd/system/*.wants/* lib/systemd/system/multi-user.target.wants/* ` +
	`lib/systemd/system/local-fs.target.wants/* lib/systemd/system/basic.target.wants/* ` +
	`lib/systemd/system/sockets.target.wants/*udev* lib/systemd/system/sockets.target.wants/*initctl* ` +
	`lib/systemd/system/sysinit.target.wants/systemd-tmpfiles-setup.service`

// debianRecipe is the root file system of a node image.
func debianRecipe() recipe {
	return recipe{
		name: "Debian", version: debianRelease, goos: linux, files: []string{rootFile},
		sourceDigest: digestOf(append([]string{dropHostUnits}, debianPackages...)...),
		assemble:     bootstrapDebian,
		coldMinutes:  2,
	}
}

// CheckNodeImageTools says why this machine cannot build a node image, or returns nil.
func CheckNodeImageTools() error {
	if runtime.GOOS != linux {
		return errors.New("a node image can be built only on Linux; build it there and `docker load` it here, or use an official one")
	}
	if _, err := exec.LookPath("mmdebstrap"); err != nil {
		return errors.New("building a node image takes mmdebstrap, which is not on the PATH; install that package, as with `apt-get install mmdebstrap`")
	}
	return nil
}

func bootstrapDebian(ctx context.Context, s *scratch) error {
	// In a namespace of its own, no mount of mmdebstrap's outlives it.
	cmd := exec.Command("mmdebstrap", "--mode=unshare", "--variant=minbase", "--format=tar",
		"--include="+strings.Join(debianPackages, ","), "--customize-hook="+dropHostUnits,
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		"--", debianRelease, filepath.Join(s.output, rootFile))
	if mirror := os.Getenv(DebianMirrorVariable); mirror != "" {
		cmd.Args = append(cmd.Args, mirror)
	}
	// For anyone but root it works under subordinate ids, which cannot enter the cache.
	if os.Geteuid() == 0 {
		cmd.Env = append(cmd.Environ(), "TMPDIR="+s.temp)
	}
	_, err := s.run(ctx, "mmdebstrap", cmd)
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nmmdebstrap needs root or user namespaces, and a Debian mirror, which %s can name", err, DebianMirrorVariable)
	}
	return err
}
