package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

// onBareMachine leaves a test an empty cache, and no program but a docker that runs this script, if there is one.
func onBareMachine(t *testing.T, docker string) {
	t.Helper()
	programs := t.TempDir()
	t.Chdir(t.TempDir())
	t.Setenv(build.CacheVariable, t.TempDir())
	t.Setenv("PATH", programs)
	if docker != "" {
		NewWithT(t).Expect(os.WriteFile(filepath.Join(programs, "docker"), []byte("#!/bin/sh\n"+docker), 0o755)).To(Succeed())
	}
}

const answeringDocker = `case $1 in
context) echo unix:///docker.sock; exit ;;
info) echo '{"ServerVersion": "1.0", "CgroupVersion": "2", "NCPU": 2, "MemTotal": 8000000000}'; exit ;;
esac
`

func TestKindSaysWhatIsMissingAndWhatToDo(t *testing.T) {
	for docker, complaint := range map[string]string{
		"": `no docker on the PATH; install it, or use --cluster local`,
		`echo "Cannot connect to the Docker daemon" >&2; exit 1`:                     `does not answer \(docker info: Cannot connect to the Docker daemon\); start it`,
		`echo "podman version 4.3.1"`:                                                `the docker on the PATH is podman's shim`,
		`echo "docker version 5.2.0"`:                                                `podman's shim, which plumbline cannot drive; install Docker`,
		`[ $1 = context ] && echo ssh://elsewhere.invalid; exit 0`:                   `DOCKER_HOST or the Docker context names another; unset it`,
		answeringDocker + `echo "manifest unknown" >&2; exit 1`:                      `kindest/node:v1.37.0@sha256:\w+ cannot be pulled \(docker pull: manifest unknown\)\nuse --node-image build`,
		answeringDocker + `[ $1 = image ] && exit; echo "no space left" >&2; exit 1`: `trying the node image .*: docker run: no space left`,
	} {
		t.Run(complaint, func(t *testing.T) {
			g := NewWithT(t)
			onBareMachine(t, docker)
			for _, command := range []string{"run", "up", "cache warm"} {
				code, _, stderr := plumbline(t, command+" --cluster kind")
				g.Expect(stderr).To(MatchRegexp(complaint))
				g.Expect(code).To(Equal(exitBroken))
			}
			g.Expect(results.Read("artifacts")).To(And(HaveField("Cluster", "kind"), HaveField("Specs", ConsistOf(HaveField("Status", results.Errored)))))
		})
	}
}

func TestImageOfAnotherVersionIsRecordedOrRefused(t *testing.T) {
	g := NewWithT(t)
	onBareMachine(t, answeringDocker+"echo v1.37.0")
	code, _, stderr := plumbline(t, "run --cluster kind --node-image mine --kubernetes 1.37.2")
	g.Expect(stderr).To(ContainSubstring("--kubernetes is 1.37.2, but the node image mine has v1.37.0"))
	g.Expect(code).To(Equal(exitBadInput))
	code, _, _ = plumbline(t, "run --cluster kind --node-image mine --kubernetes 1.36")
	g.Expect(code).To(Equal(exitBadInput))
	for _, flags := range []string{"", " --kubernetes 1.37"} {
		t.Run(cmp.Or(strings.TrimSpace(flags), "no flags"), func(t *testing.T) {
			g := NewWithT(t)
			code, _, _ = plumbline(t, "run --cluster kind --node-image mine"+flags)
			g.Expect(code).To(Equal(exitBroken), "there is no Go to build with")
			g.Expect(results.Read("artifacts")).To(HaveField("Kubernetes", "v1.37.0"))
		})
	}
}

func TestMinorVersionGetsTheImageThatKindPublished(t *testing.T) {
	for command, image := range map[string]string{
		"run --kubernetes 1.36": "v1.36.4@sha256:", "run --kubernetes v1.35": "v1.35.8@sha256:", "run --kubernetes 1.36.7": "v1.36.7\n",
		"matrix --karpenter 1.14": "v1.36.4@sha256:",
	} {
		t.Run(command, func(t *testing.T) {
			onBareMachine(t, answeringDocker+"exit 1")
			_, _, stderr := plumbline(t, command+" --cluster kind")
			NewWithT(t).Expect(stderr).To(ContainSubstring("pulling kindest/node:" + image))
		})
	}
}

func TestFileWithNoEndIsRefused(t *testing.T) {
	for _, command := range []string{
		"run --expect", "matrix --file", "run --cluster existing --kubeconfig", "down --kubeconfig", "run --cluster existing --node-class", "run --cluster existing --node-pool",
	} {
		t.Run(command, func(t *testing.T) {
			g := NewWithT(t)
			code, _, stderr := plumbline(t, command+" /dev/zero")
			g.Expect(stderr).To(ContainSubstring("/dev/zero is larger than the limit of 4 MiB"))
			g.Expect(code).To(Equal(exitBadInput))
		})
	}
}

func TestUnmetNeedSkipsWithoutBuilding(t *testing.T) {
	g := NewWithT(t)
	onBareMachine(t, "")
	code, stdout, stderr := plumbline(t, "run --focus long --karpenter 1.14")
	g.Expect(stdout).To(MatchRegexp(`^skipped +area/long .* needs real-kubelet \(only --cluster kind has one\)\nnote: This pair is unsupported.*\n0 passed, 0 failed, 0 errored, 1 skipped`))
	g.Expect(stderr).To(MatchRegexp("^note: This pair is unsupported.*\nplumbline: every spec was skipped, so nothing was tested\n$"))
	g.Expect(code).To(Equal(exitBadInput))
}

func TestDoctor(t *testing.T) {
	g := NewWithT(t)
	onBareMachine(t, "")
	code, stdout, _ := plumbline(t, "doctor")
	g.Expect(stdout).To(MatchRegexp(`(?s)^local\n.*MISSING +Go, which builds.*\nkind\n.*MISSING +kind needs Docker.*\nexisting\n`))
	g.Expect(code).To(Equal(exitBroken))
	g.Expect(os.ReadDir(os.Getenv(build.CacheVariable))).To(BeEmpty())

	t.Setenv("GOTOOLCHAIN", "local")
	for installed, finding := range map[string]string{"go1.26.8": `note +using go1\S+ in place of the go1.26.8`, "go1.99.1": `ok +go1.99.1`} {
		t.Run(installed, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(os.WriteFile(filepath.Join(os.Getenv("PATH"), "go"), []byte("#!/bin/sh\necho "+installed), 0o755)).To(Succeed())
			code, stdout, _ = plumbline(t, "doctor")
			g.Expect(stdout).To(MatchRegexp(finding))
			g.Expect(code).To(Equal(exitOK), "local needs no Docker")
		})
	}
	code, stdout, _ = plumbline(t, "doctor --cluster kind --node-image build")
	g.Expect(stdout).To(MatchRegexp(`MISSING +.*(mmdebstrap|only on Linux)`))
	g.Expect(code).To(Equal(exitBroken))
}

func TestExpectDecidesTheExitCode(t *testing.T) {
	expected := gate{expected: results.Expectations{"a/a": results.Passed, "a/b": results.Failed}}
	for statuses, want := range map[[2]results.Status]int{
		{results.Passed, results.Failed}: 0, {results.Passed, results.Passed}: 1, {results.Skipped, results.Failed}: 1,
		{results.Errored, results.Failed}: 3, {results.Errored, results.Passed}: 1,
	} {
		t.Run(fmt.Sprint(statuses), func(t *testing.T) {
			code := exitOK
			run := results.Run{Specs: []results.Result{{ID: "a/a", Status: statuses[0]}, {ID: "a/b", Status: statuses[1]}}}
			if exit, ok := errors.AsType[*exitError](expected.outcomeOf(run, nil)); ok {
				code = exit.code
			}
			NewWithT(t).Expect(code).To(Equal(want), "%v", statuses)
		})
	}
}

func TestRerunRepeatsTheFlagsAsTextAndNoPassword(t *testing.T) {
	g := NewWithT(t)
	var target targetFlags
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	target.declare(flags, clusterTypes...)
	g.Expect(flags.Parse([]string{"--cluster", "existing", "--kubeconfig", "$(my) file", "--capability", "a", "--capability", "b", "--metrics-url", "http://u:secret@h"})).To(Succeed())
	g.Expect(target.rerunFlags(&environment.Environment{Info: environment.Info{Shared: true}}, "area/quick")).To(Equal(
		`--capability=a,b --cluster=existing '--kubeconfig=$(my) file' --metrics-url=http://h`))
}
