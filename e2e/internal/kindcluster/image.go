package kindcluster

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/plumbline/plumbline/e2e/internal/docker"
	"github.com/plumbline/plumbline/e2e/internal/fault"
	"github.com/plumbline/plumbline/e2e/internal/toolchain"
)

// BuiltImage stands for the node image that plumbline builds.
const BuiltImage = "build"

// OfficialImage names kind's image for a Kubernetes version, with its digest if our kind release knows that.
func OfficialImage(kubernetes string) string {
	image := "kindest/node:" + kubernetes
	if strings.HasPrefix(defaults.Image, image+"@") {
		return defaults.Image
	}
	return image
}

// CheckImageName rejects what cannot be an image's name.
func CheckImageName(image string) error {
	if _, err := name.ParseReference(image); err != nil || strings.HasPrefix(image, "-") {
		return fmt.Errorf("%q is not the name of an image; valid choices: such a name, %s", image, BuiltImage)
	}
	return nil
}

var kubernetesVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+\S*$`)

// FetchImage pulls a node image unless Docker has it, and returns the Kubernetes version in it.
func FetchImage(ctx context.Context, image string, progress io.Writer) (string, error) {
	if !docker.HasImage(ctx, image) {
		fmt.Fprintln(progress, "pulling", image)
		if _, err := docker.Run(ctx, "pull", "--quiet", "--", image); ctx.Err() != nil {
			return "", context.Cause(ctx)
		} else if err != nil {
			return "", fmt.Errorf("the node image %s cannot be pulled (%w)\n"+
				"use --node-image %s, which needs no registry and serves the patches that kind has no image for; or name another, such as %s",
				image, err, BuiltImage, defaults.Image)
		}
	}
	content, err := runBriefly(ctx, "--entrypoint=cat", "--", image, "/kind/version")
	if version := strings.TrimSpace(string(content)); err == nil && kubernetesVersion.MatchString(version) {
		return version, nil
	} else if err == nil {
		err = fmt.Errorf("it holds %.40q", version)
	}
	return "", fault.BadInput(fmt.Errorf("%s is not a kind node image: its /kind/version names no Kubernetes version (%w)", image, err))
}

// runBriefly runs a container that ends at once. It is never cut short, which could leave it behind.
func runBriefly(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return docker.Run(ctx, append([]string{"run", "--rm", "--pull=never", "--network=none"}, args...)...)
}

// Gather builds what a cluster is made of. The node image is [BuiltImage], or one that Docker has.
func Gather(ctx context.Context, order toolchain.Order, image string, progress io.Writer) (parts toolchain.KindParts, err error) {
	if image != BuiltImage {
		parts.NodeImage = image
	}
	if parts, err = parts.Complete(ctx, order, progress); err != nil || parts.Built == "" || docker.HasImage(ctx, parts.NodeImage) {
		return parts, err
	}
	fmt.Fprintln(progress, "loading", parts.NodeImage, "into Docker")
	_, err = docker.Run(ctx, "load", "--quiet", "--input="+parts.NodeImageArchive())
	return parts, err
}
