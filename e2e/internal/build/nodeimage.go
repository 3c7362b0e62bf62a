package build

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/plumbline/plumbline/e2e/internal/build/image"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

const (
	nodeImageName = "node-image"
	nodeImageFile = "image.tar"
	systemdUnits  = "/etc/systemd/system/"
)

// The files of a node image that an upgrade to its release takes.
const (
	KubeadmPath            = "/usr/local/bin/kubeadm"
	ControlPlaneImagesPath = "/kind/images.tar"
	VersionPath            = "/kind/version"
)

//go:embed nodefiles
var nodeFiles embed.FS

// nodeImageParts are the folders that a node image is assembled from.
type nodeImageParts struct{ debian, containerd, realNode, controlPlane, kubelet, kubectl string }

// nodeImageRecipe makes what kind's official image is, from Debian's packages and from Go modules.
func nodeImageRecipe(kubernetes string, prebuilt bool) recipe {
	r := recipe{
		name: nodeImageName, version: kubernetes, goos: linux, files: []string{nodeImageFile},
		// Debian goes first: a mirror that does not answer should not cost a control-plane build to find out.
		parts:        []recipe{debianRecipe(), containerdRecipe(), realNodeRecipe(), controlPlaneRecipe(kubernetes).forLinux(), kubeletRecipe(kubernetes), kubectlRecipe(kubernetes).forLinux()},
		sourceDigest: digestOf(release.Kind, embeddedDigest(nodeFiles)),
	}
	if prebuilt {
		r.parts[3], r.parts[4], r.parts[5] = prebuiltControlPlaneRecipe(kubernetes), prebuiltKubeletRecipe(kubernetes), prebuiltControlPlaneRecipe(kubernetes)
	}
	tag := nodeImageTag(r.key())
	r.assemble = func(ctx context.Context, s *scratch) error {
		return assembleNodeImage(ctx, s, tag, kubernetes, nodeImageParts{s.parts[0], s.parts[1], s.parts[2], s.parts[3], s.parts[4], s.parts[5]})
	}
	return r
}

// nodeImageTag is Docker's name for the image in a cache entry. No registry can have the reserved domain.
func nodeImageTag(key string) string {
	return "plumbline.invalid/node:" + strings.TrimPrefix(key, nodeImageName+"-")
}

func assembleNodeImage(ctx context.Context, s *scratch, tag, kubernetes string, parts nodeImageParts) error {
	kind, err := s.download(ctx, "sigs.k8s.io/kind@"+release.Kind)
	if err != nil {
		return err
	}
	kindFiles := filepath.Join(kind, "images", "base", "files")
	entries, err := kindEntries(kindFiles)
	if err != nil {
		return err
	}
	preloaded := filepath.Join(s.temp, "images.tar")
	if err := writeControlPlaneImages(ctx, s, preloaded, kubernetes, kindFiles, parts); err != nil {
		return err
	}
	own, err := ownEntries()
	if err != nil {
		return err
	}
	entries = append(append(entries, own...),
		image.Entry{Path: ControlPlaneImagesPath, Mode: 0o644, Source: preloaded},
		image.Entry{Path: VersionPath, Mode: 0o644, Content: []byte(kubernetes)},
		image.Entry{Path: "/usr/bin/kubelet", Mode: 0o755, Source: filepath.Join(parts.kubelet, "kubelet")},
		image.Entry{Path: KubeadmPath, Mode: 0o755, Source: filepath.Join(parts.kubelet, "kubeadm")},
		image.Program(filepath.Join(parts.kubectl, "kubectl")))
	for _, program := range containerdPrograms {
		entries = append(entries, image.Program(filepath.Join(parts.containerd, program)))
	}
	return image.WriteArchive(filepath.Join(s.output, nodeImageFile), image.Image{
		Tag: tag, Base: filepath.Join(parts.debian, rootFile), Entries: entries,
		Config: v1.Config{
			Entrypoint: []string{"/usr/local/bin/plumbline-entrypoint", "/sbin/init"},
			Env:        []string{"container=docker"}, StopSignal: "SIGRTMIN+3",
		},
	})
}

// kindEntries are the files of kind's base image. A module keeps no file modes.
func kindEntries(dir string) (entries []image.Entry, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			entry := image.Entry{Path: "/" + name, Mode: 0o644, Source: filepath.Join(dir, name)}
			if path.Base(path.Dir(name)) == "bin" {
				entry.Mode = 0o755
			}
			entries = append(entries, entry)
		}
		return err
	})
	return entries, err
}

// ownEntries make Debian boot as kind expects.
func ownEntries() ([]image.Entry, error) {
	entries := []image.Entry{
		{Path: "/usr/sbin/init", Link: "/usr/lib/systemd/systemd"},
		{Path: "/opt/cni/bin", Link: "/usr/lib/cni"},
		{Path: "/etc/kubernetes/manifests", Mode: fs.ModeDir},
		// The first would reset the host's binary formats, and the second would copy the host's kernel log.
		{Path: systemdUnits + "systemd-binfmt.service", Link: os.DevNull},
		{Path: "/etc/systemd/journald.conf.d/plumbline.conf", Mode: 0o644, Content: []byte("[Journal]\nReadKMsg=no\n")},
	}
	for _, unit := range []string{"containerd.service", "kubelet.service", "undo-mount-hacks.service"} {
		entries = append(entries, image.Entry{Path: systemdUnits + "multi-user.target.wants/" + unit, Link: systemdUnits + unit})
	}
	for _, entry := range []image.Entry{
		{Path: "/usr/local/bin/plumbline-entrypoint", Mode: 0o755},
		{Path: "/usr/local/bin/plumbline-import", Mode: 0o755},
		{Path: systemdUnits + "kubelet.service.d/12-plumbline.conf", Mode: 0o644},
	} {
		var err error
		if entry.Content, err = nodeFiles.ReadFile("nodefiles/" + path.Base(entry.Path)); err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

var sandboxImage = regexp.MustCompile(`sandbox_image = "(.+)"`)

// writeControlPlaneImages names the images as kubeadm and containerd will ask for them, so that one kind config fits any node image.
func writeControlPlaneImages(ctx context.Context, s *scratch, dest, kubernetes, kindFiles string, parts nodeImageParts) error {
	config, err := os.ReadFile(filepath.Join(kindFiles, "etc", "containerd", "config.toml"))
	if err != nil {
		return err
	}
	pause := sandboxImage.FindSubmatch(config)
	if pause == nil {
		return errors.New("kind's containerd config names no sandbox image")
	}
	images := []image.Image{image.Of(string(pause[1]), filepath.Join(parts.realNode, "app"), "pause")}
	wanted, err := s.run(ctx, "kubeadm", exec.Command(filepath.Join(parts.kubelet, "kubeadm"), "config", "images", "list", "--kubernetes-version="+kubernetes))
	if err != nil {
		return err
	}
	for _, program := range ControlPlanePrograms() {
		tag := regexp.MustCompile(`\S+/` + program + `:\S+`).Find(wanted)
		if tag == nil {
			return fmt.Errorf("kubeadm lists no image for %s", program)
		}
		images = append(images, image.Of(string(tag), filepath.Join(parts.controlPlane, program)))
	}
	return image.WriteArchive(dest, images...)
}
