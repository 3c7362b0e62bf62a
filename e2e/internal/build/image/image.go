// Package image assembles Linux container images from files, with no registry and no container engine.
package image

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// Image is some files, on top of a root file system or of nothing.
type Image struct {
	Tag string
	// Architecture is this program's by default.
	Architecture string
	// Base is the tar file of a root file system.
	Base    string
	Entries []Entry
	// Config needs no PATH.
	Config v1.Config
}

// Of returns an image that holds one static program, and runs it with these arguments.
func Of(tag, program string, args ...string) Image {
	entry := Program(program)
	return Image{Tag: tag, Entries: []Entry{entry}, Config: v1.Config{Entrypoint: append([]string{entry.Path}, args...)}}
}

// WriteArchive writes images into a file that Docker and containerd can load.
func WriteArchive(dest string, images ...Image) error {
	layers, err := os.MkdirTemp(filepath.Dir(dest), "layers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(layers)
	assembled := map[name.Reference]v1.Image{}
	for i, image := range images {
		tag, err := name.NewTag(image.Tag)
		if err == nil {
			assembled[tag], err = image.assemble(filepath.Join(layers, strconv.Itoa(i)))
		}
		if err != nil {
			return err
		}
	}
	file, err := os.Create(dest)
	if err != nil {
		return err
	}
	return errors.Join(tarball.MultiRefWrite(assembled, file), file.Close())
}

func (i Image) assemble(layerFile string) (v1.Image, error) {
	if err := WriteLayer(layerFile, i.Entries...); err != nil {
		return nil, err
	}
	i.Config.Env = append([]string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}, i.Config.Env...)
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: cmp.Or(i.Architecture, runtime.GOARCH), Config: i.Config, RootFS: v1.RootFS{Type: "layers"},
	})
	for _, path := range []string{i.Base, layerFile} {
		if path == "" || err != nil {
			continue
		}
		var layer v1.Layer
		if layer, err = openLayer(path); err == nil {
			image, err = mutate.AppendLayers(image, layer)
		}
	}
	return image, err
}
