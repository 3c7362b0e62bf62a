package image

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// Entry is one file of a layer. Its folders are made as needed.
type Entry struct {
	// Path is absolute, within the image.
	Path string
	// Mode is a file's permissions, or has fs.ModeDir for an empty folder.
	Mode fs.FileMode
	// Source names a file to copy, Link is a symbolic link's target, and Content is for a file that has neither.
	Source, Link string
	Content      []byte
}

// Program is an entry that anyone can run, in a folder that is on every image's PATH.
func Program(source string) Entry {
	return Entry{Path: "/usr/local/bin/" + path.Base(source), Mode: 0o755, Source: source}
}

// WriteLayer writes a tar file in which root owns everything.
func WriteLayer(dest string, entries ...Entry) (err error) {
	file, err := os.Create(dest)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(file)
	defer func() { err = errors.Join(err, archive.Close(), file.Close()) }()
	made := map[string]bool{"/": true}
	var makeDir func(string) error
	makeDir = func(dir string) error {
		if made[dir] {
			return nil
		}
		made[dir] = true
		return errors.Join(makeDir(path.Dir(dir)), archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: dir[1:] + "/", Mode: 0o755}))
	}
	for _, entry := range entries {
		if entry.Mode.IsDir() {
			err = makeDir(entry.Path)
		} else {
			err = errors.Join(makeDir(path.Dir(entry.Path)), entry.writeTo(archive))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e Entry) writeTo(archive *tar.Writer) error {
	header := &tar.Header{Name: e.Path[1:], Mode: int64(e.Mode.Perm()), Size: int64(len(e.Content))}
	var content io.Reader = bytes.NewReader(e.Content)
	switch {
	case e.Link != "":
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, e.Link, 0o777
	case e.Source != "":
		file, err := os.Open(e.Source)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		header.Size, content = info.Size(), file
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// plainLayer is a tar file that is stored as it is. Compressing it would cost time at every boot, and it never travels.
type plainLayer struct {
	path   string
	digest v1.Hash
	size   int64
}

func openLayer(path string) (v1.Layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	layer := plainLayer{path: path}
	if layer.digest, layer.size, err = v1.SHA256(file); err != nil {
		return nil, err
	}
	return partial.CompressedToLayer(layer)
}

func (l plainLayer) Digest() (v1.Hash, error)           { return l.digest, nil }
func (l plainLayer) DiffID() (v1.Hash, error)           { return l.digest, nil }
func (l plainLayer) Size() (int64, error)               { return l.size, nil }
func (l plainLayer) Compressed() (io.ReadCloser, error) { return os.Open(l.path) }
func (plainLayer) MediaType() (types.MediaType, error)  { return types.DockerUncompressedLayer, nil }
