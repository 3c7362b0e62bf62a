package build

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/release"
)

// The environment variables that name mirrors of the official downloads, with the same layout below them.
const (
	KubernetesMirrorVariable = "PLUMBLINE_KUBERNETES_MIRROR"
	EtcdMirrorVariable       = "PLUMBLINE_ETCD_MIRROR"
)

func prebuiltControlPlaneRecipe(version string) recipe {
	programs := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}
	return recipe{
		name: "official-Kubernetes", version: version, goos: linux, files: append([]string{"etcd"}, programs...),
		assemble: func(ctx context.Context, s *scratch) error {
			if err := downloadEtcd(ctx, s, release.Etcd(version)); err != nil {
				return err
			}
			return downloadKubernetes(ctx, s, version, programs)
		},
	}
}

func prebuiltKubeletRecipe(version string) recipe {
	programs := []string{"kubelet", "kubeadm"}
	return recipe{
		name: "official-kubelet", version: version, goos: linux, files: programs,
		assemble: func(ctx context.Context, s *scratch) error { return downloadKubernetes(ctx, s, version, programs) },
	}
}

func mirror(variable, official string) string {
	return strings.TrimSuffix(cmp.Or(os.Getenv(variable), official), "/")
}

func downloadKubernetes(ctx context.Context, s *scratch, version string, programs []string) error {
	for _, program := range programs {
		url := fmt.Sprintf("%s/%s/bin/linux/%s/%s", mirror(KubernetesMirrorVariable, "https://dl.k8s.io/release"), version, runtime.GOARCH, program)
		if err := downloadVerified(ctx, url, url+".sha256", filepath.Join(s.output, program), s.progress); err != nil {
			return fmt.Errorf("%w\n%s can name a mirror; without --prebuilt it is built from source", err, KubernetesMirrorVariable)
		}
	}
	return nil
}

func downloadEtcd(ctx context.Context, s *scratch, version string) error {
	folder := mirror(EtcdMirrorVariable, "https://github.com/etcd-io/etcd/releases/download") + "/" + version
	name := fmt.Sprintf("etcd-%s-linux-%s", version, runtime.GOARCH)
	archive := filepath.Join(s.temp, "etcd.tar.gz")
	if err := downloadVerified(ctx, folder+"/"+name+".tar.gz", folder+"/SHA256SUMS", archive, s.progress); err != nil {
		return fmt.Errorf("%w\n%s can name a mirror; without --prebuilt it is built from source", err, EtcdMirrorVariable)
	}
	if err := extract(archive, name+"/etcd", filepath.Join(s.output, "etcd")); err != nil {
		return fmt.Errorf("reading %s.tar.gz: %w", name, err)
	}
	return nil
}

func extract(archive, member, dest string) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return err
	}
	for members := tar.NewReader(unzipped); ; {
		header, err := members.Next()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("it has no %s", member)
		case err != nil:
			return err
		case path.Clean(header.Name) == member:
			return writeProgram(dest, members)
		}
	}
}

func writeProgram(dest string, content io.Reader) error {
	file, err := os.OpenFile(dest, os.O_CREATE|os.O_TRUNC|os.O_WRONLY, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
