package kindhost

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/release"
)

func TestCapacityFollowsTheMachine(t *testing.T) {
	g := NewWithT(t)
	host := func(cores int, gibibytes int64, inotify int) Host {
		return Host{Engine: docker.Engine{NCPU: cores, MemTotal: gibibytes << 30}, InotifyInstances: inotify}
	}
	g.Expect(host(2, 24, 1024).Capacity()).To(Equal(4))
	g.Expect(host(16, 8, 0).Capacity()).To(Equal(4))
	g.Expect(host(16, 64, 128).Capacity()).To(Equal(4))
	g.Expect(host(1, 1, 1024).Capacity()).To(Equal(1))
	g.Expect(host(16, 64, 128).CheckRoomFor(4)).To(Succeed())
	g.Expect(host(16, 64, 128).CheckRoomFor(5)).To(MatchError(MatchRegexp(`^too few inotify instances: the limit is 128.*sysctl fs.inotify.max_user_instances`)))
}

func TestOfficialImageIsPinnedWhereKindKnowsIt(t *testing.T) {
	g := NewWithT(t)
	g.Expect(OfficialImage("v1.37.2", false)).To(HavePrefix("kindest/node:v1.37.0@sha256:"))
	g.Expect(OfficialImage("v1.37.2", true)).To(Equal("kindest/node:v1.37.2"))
	g.Expect(OfficialImage("v1.36.7", false)).To(HavePrefix("kindest/node:v1.36.4@sha256:"))
	g.Expect(OfficialImage("v1.35.8", true)).To(HavePrefix("kindest/node:v1.35.8@sha256:"))
	for _, known := range release.KubernetesVersions() {
		g.Expect(OfficialImage(known, false)).To(MatchRegexp(`@sha256:[0-9a-f]{64}$`))
	}
	g.Expect(release.Kind).To(Equal("v0.33.0"), "another release of kind lists other images")
}

func TestShimAsksForLessOnlyForOurContainers(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	echo, script := filepath.Join(dir, "my docker"), filepath.Join(dir, "docker")
	g.Expect(os.WriteFile(echo, []byte("#!/bin/sh\n[ \"$1\" = image ] && exec echo /entry /init\nprintf '%s|' \"$@\"\n"), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(script, shim(echo, []string{"SYS_RESOURCE", "BPF"}), 0o755)).To(Succeed())
	passed := func(args ...string) string {
		output, err := exec.Command(script, args...).Output()
		g.Expect(err).NotTo(HaveOccurred())
		return string(output)
	}
	g.Expect(passed("run", "--name", "theirs", "--privileged", "a b")).To(Equal("run|--name|theirs|--privileged|a b|"))
	g.Expect(passed("run", "plumbline-x-control-plane")).To(Equal("run|plumbline-x-control-plane|"), "one shim may call another")
	g.Expect(passed("exec", "--privileged", "plumbline-x-control-plane", "cat", "a b")).To(Equal("exec|plumbline-x-control-plane|cat|a b|"))
	g.Expect(passed("run", "--name", "plumbline-x-control-plane", "--privileged", "--volume=a b", "image")).To(And(
		HavePrefix("run|--cap-add=ALL|--cap-drop=SYS_RESOURCE|--cap-drop=BPF|"),
		ContainSubstring("|--name|plumbline-x-control-plane|--volume=a b|image|"), HaveSuffix("|sh|/entry|/init|")))
}
