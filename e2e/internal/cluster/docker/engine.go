package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"time"
)

const answerTimeout = 30 * time.Second

// podmanVersion matches podman's answer, in which it names itself as it was called. Docker's begins with a capital.
var podmanVersion = regexp.MustCompile(`^(podman\S*|docker) version `)

// Engine is what `docker info` says of the machine that containers run on, which on macOS is a virtual one.
type Engine struct {
	ServerVersion string
	CgroupVersion string
	NCPU          int
	MemTotal      int64
	ServerErrors  []string
}

// Inspect returns the engine, or why there is none to use and what to do about it.
func Inspect(ctx context.Context) (Engine, error) {
	const otherwise = ", or use --cluster local, which needs no Docker"
	var engine Engine
	if _, err := exec.LookPath("docker"); err != nil {
		return engine, errors.New("kind needs Docker, and there is no docker on the PATH; install it" + otherwise)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, fmt.Errorf("no answer in %s", answerTimeout))
	defer cancel()
	if version, _ := Run(ctx, "--version"); podmanVersion.Match(version) {
		return engine, errors.New("kind needs Docker, and the docker on the PATH is podman's shim, which plumbline cannot drive; install Docker" + otherwise)
	}
	// This reads only the client's settings, so an engine elsewhere is never called.
	if endpoint, err := Run(ctx, "context", "inspect", "--format={{.Endpoints.docker.Host}}"); err == nil && !onThisMachine(string(endpoint)) {
		return engine, errors.New("kind needs a Docker engine on this machine, and DOCKER_HOST or the Docker context names another; unset it" + otherwise)
	}
	info, err := Run(ctx, "info", "--format={{json .}}")
	if err == nil {
		err = json.Unmarshal(info, &engine)
	}
	if err == nil && engine.ServerVersion == "" {
		err = errors.New(strings.Join(engine.ServerErrors, "; "))
	}
	if err != nil {
		return engine, fmt.Errorf("kind needs Docker, whose engine does not answer (%w); start it, and see that `docker info` works for this user%s", err, otherwise)
	}
	return engine, nil
}

func onThisMachine(endpoint string) bool {
	address, err := url.Parse(strings.TrimSpace(endpoint))
	return err == nil && (address.Scheme == "unix" || address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback())
}
