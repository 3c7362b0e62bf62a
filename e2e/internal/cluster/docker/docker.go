// Package docker drives the docker command, as kind does, so that both always mean the same engine.
package docker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	removeTimeout  = 2 * time.Minute
	removeInterval = 200 * time.Millisecond
	complaintWidth = 400
)

// Run returns a docker command's standard output. Ctrl-C does not reach it, so that it can clean up after one.
func Run(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	switch {
	case err == nil:
		return output, nil
	case ctx.Err() != nil:
		return output, fmt.Errorf("docker %s: %w", args[0], context.Cause(ctx))
	}
	return output, fmt.Errorf("docker %s: %s", args[0], cmp.Or(text.Line(complaint.String(), complaintWidth), err.Error()))
}

// Exec runs a command in a container.
func Exec(ctx context.Context, container string, command ...string) ([]byte, error) {
	return Run(ctx, append([]string{"exec", container}, command...)...)
}

// Remove ends the container with exactly this name, if there is one, and deletes it and its volumes.
func Remove(ctx context.Context, container string) error {
	var refusal error
	err := wait.PollUntilContextTimeout(ctx, removeInterval, removeTimeout, true, func(ctx context.Context) (bool, error) {
		ids, err := Run(ctx, "ps", "--all", "--quiet", "--filter=name=^/?"+container+"$")
		if err != nil || len(ids) == 0 {
			return true, err
		}
		// It is refused while another removal is under way.
		_, refusal = Run(ctx, append([]string{"rm", "--force", "--volumes"}, strings.Fields(string(ids))...)...)
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("removing the container %s: %w", container, cmp.Or(refusal, err))
	}
	return nil
}

// HasImage reports whether the engine holds an image.
func HasImage(ctx context.Context, image string) bool {
	_, err := Run(ctx, "image", "inspect", "--format={{.Id}}", "--", image)
	return err == nil
}
