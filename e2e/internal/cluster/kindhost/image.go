package kindhost

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"golang.org/x/mod/semver"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// BuiltImage stands for the node image that plumbline builds.
const BuiltImage = "build"

const repository = "kindest/node:"

// officialImages are those that the notes of our kind release list, for each minor version that plumbline knows.
var officialImages = []string{
	defaults.Image,
	repository + "v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed",
	repository + "v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0",
}

// OfficialImage names kind's image for a Kubernetes version. kind does not publish one for every patch, so unless
// that exact one is wanted, it is the image of the same minor version that our kind release pins by its digest.
func OfficialImage(kubernetes string, exact bool) string {
	for _, image := range officialImages {
		if pinned := VersionOf(image); pinned == kubernetes || !exact && semver.MajorMinor(pinned) == semver.MajorMinor(kubernetes) {
			return image
		}
	}
	return repository + kubernetes
}

// VersionOf returns the Kubernetes version of an [OfficialImage].
func VersionOf(official string) string {
	version, _, _ := strings.Cut(strings.TrimPrefix(official, repository), "@")
	return version
}

// CheckImageName rejects what cannot be an image's name.
func CheckImageName(image string) error {
	if _, err := name.ParseReference(image); err != nil || strings.HasPrefix(image, "-") {
		return fmt.Errorf("%q is not the name of an image; valid choices: such a name, %s", image, BuiltImage)
	}
	return nil
}

var (
	kubernetesVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+\S*$`)
	fileMissing       = regexp.MustCompile(`executable file not found|/kind/version.*No such file`)
)

// FetchImage pulls a node image unless Docker has it, and returns the Kubernetes version in it.
func FetchImage(ctx context.Context, image string, progress io.Writer) (string, error) {
	if !docker.HasImage(ctx, image) {
		fmt.Fprintln(progress, "pulling", image)
		_, err := docker.Run(ctx, "pull", "--quiet", "--", image)
		if ctx.Err() != nil {
			return "", context.Cause(ctx)
		}
		if err != nil {
			return "", fmt.Errorf("the node image %s cannot be pulled (%w)\n"+
				"use --node-image %s, which needs no registry and serves the patches that kind has no image for, or name an image that Docker can get",
				image, err, BuiltImage)
		}
	}
	content, err := RunBriefly(ctx, "--entrypoint=cat", "--", image, "/kind/version")
	if version := strings.TrimSpace(string(content)); err == nil && kubernetesVersion.MatchString(version) {
		return version, nil
	} else if err == nil {
		err = fmt.Errorf("it holds %.40q", version)
	} else if !fileMissing.MatchString(err.Error()) {
		return "", fmt.Errorf("trying the node image %s: %w", image, err)
	}
	return "", usererr.BadInput(fmt.Errorf("%s is not a kind node image: its /kind/version names no Kubernetes version (%w)", image, err))
}

// RunBriefly runs a container that ends at once. It is never cut short, which could leave it behind.
func RunBriefly(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	return docker.Run(ctx, append([]string{"run", "--rm", "--pull=never", "--network=none"}, args...)...)
}

// Gather builds what a cluster is made of. The node image is [BuiltImage], or one that Docker has.
func Gather(ctx context.Context, order build.Request, image string, progress io.Writer) (parts build.KindParts, err error) {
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
