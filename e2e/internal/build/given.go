package build

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

var kubernetesVersion = regexp.MustCompile(`(?m)^Kubernetes (v\d+\.\d+\.\d+\S*)$`)

// InspectControlPlane checks a folder of the user's own programs, and returns the Kubernetes version that they report.
func InspectControlPlane(ctx context.Context, dir string) (version string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var errs []error
	for _, program := range ControlPlanePrograms() {
		cmd := exec.CommandContext(ctx, filepath.Join(dir, program), "--version")
		cmd.Env = []string{}
		output, err := cmd.CombinedOutput()
		reported := kubernetesVersion.FindSubmatch(output)
		switch {
		case err != nil:
			errs = append(errs, fmt.Errorf("%s does not run: %w", program, err))
		case !strings.HasPrefix(program, "kube-"):
		case reported == nil:
			errs = append(errs, fmt.Errorf("%s reports no Kubernetes version, but %q", program, text.Line(string(output), 100)))
		case version == "":
			version = string(reported[1])
		case version != string(reported[1]):
			errs = append(errs, fmt.Errorf("%s is %s, and the others are %s", program, reported[1], version))
		}
	}
	return version, errors.Join(errs...)
}
