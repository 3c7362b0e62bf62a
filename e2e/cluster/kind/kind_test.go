package kind

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster/clusterdir"
	awsprovider "github.com/plumbline/plumbline/e2e/internal/provider/aws"
)

func TestOnlyAMainProcessEndsItsContainer(t *testing.T) {
	exits := map[string]uint32{}
	readExits(strings.NewReader(`2026-01-01 00:00:00 +0000 UTC k8s.io /tasks/start {"container_id":"a","pid":1}
2026-01-01 00:00:01 +0000 UTC k8s.io /tasks/exit {"container_id":"a","id":"probe","pid":2,"exit_status":1}
2026-01-01 00:00:02 +0000 UTC k8s.io /tasks/exit {"container_id":"b","id":"b","pid":3,"exit_status":137}
2026-01-01 00:00:03 +0000 UTC k8s.io /tasks/exit {"container_id":"c","id":"c","pid":4}
`), func(id string, status uint32) { exits[id] = status })
	NewWithT(t).Expect(exits).To(Equal(map[string]uint32{"b": 137, "c": 0}))
}

func TestLogLinesAreAsTheProgramWroteThem(t *testing.T) {
	log := "T stdout F one  two\nT stdout P {\"long\": \nT stdout F 1}\nT stderr F \n"
	NewWithT(t).Expect(string(unwrapLines([]byte(log)))).To(Equal("one  two\n{\"long\": 1}\n\n"))
}

func TestSettingsReplaceTheChartsAndStayText(t *testing.T) {
	g, c := NewWithT(t), NewProvider()
	charted := []corev1.EnvVar{{Name: "FEATURE_GATES", Value: "A=false"}, {Name: "METRICS_PORT", Value: "8080"}}
	g.Expect(c.withSettings(charted, map[string]string{"FEATURE_GATES": "A=true", "METRICS_PORT": "1", "NAME": "$(METRICS_PORT)"})).To(Equal([]corev1.EnvVar{
		{Name: "METRICS_PORT", Value: "8080"}, {Name: "FEATURE_GATES", Value: "A=true"}, {Name: "NAME", Value: "$$(METRICS_PORT)"},
	}))
	g.Expect(c.withSettings(charted, nil)[0].Value).To(Equal("A=false"), "the next start has the chart's again")
}

func TestComponentsAreToldFromASpecsObjects(t *testing.T) {
	c := &Cluster{node: "plumbline-x-control-plane", provider: awsprovider.Provider}
	for name, want := range map[string]bool{
		"kube-system/etcd-plumbline-x-control-plane": true, "kube-system/kwok": true, "kube-system/kwok.18a2f": true, "karpenter/karpenter-1-2": true,
		"kube-system/aws": true, "kube-system/aws-node": false, "kube-system/critical": false, "spec-1/kwok": false, "/plumbline-x-control-plane": false,
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			namespace, name, _ := strings.Cut(name, "/")
			g.Expect(c.isComponent(history.Ref{Namespace: namespace, Name: name})).To(Equal(want), name)
		})
	}
}

func TestFailedBootNamesItsCause(t *testing.T) {
	g, failure := NewWithT(t), errors.New("kind failed")
	g.Expect(bootFailure(failure, "", "Failed to allocate manager object: Too many open files\r\n", "")).To(MatchError(MatchRegexp(
		`^the node ran out of inotify instances; raise .*\nkind failed\nthe end of the node's console:\n  Failed to allocate`)))
	g.Expect(bootFailure(failure, "", "", "a\nb\n")).To(MatchError("kind failed\nthe end of the node's journal:\n  a\n  b"))
	g.Expect(bootFailure(errors.New(`command "docker run --many --flags" failed with error: exit status 125`), "id\ndocker: no space left\n", "", "")).
		To(MatchError(HavePrefix("docker run: exit status 125: docker: no space left\n")))
}

func TestAuditLogIsNeverRotated(t *testing.T) {
	patches := (&Cluster{dir: &clusterdir.Dir{}}).kindConfig().KubeadmConfigPatches
	NewWithT(t).Expect(patches[0]).To(MatchRegexp(`audit-log-maxsize: "[1-9]\d{6,}"`), "0 stands for 100 MB up to Kubernetes 1.35")
}

func TestEngineThatCannotSeeOurFilesIsNamed(t *testing.T) {
	g, bin := NewWithT(t), t.TempDir()
	const refusal = `docker: Error response from daemon: invalid mount config for type "bind": bind source path does not exist: /cache`
	g.Expect(os.WriteFile(filepath.Join(bin, "docker"), []byte("#!/bin/sh\necho '"+refusal+"' >&2; exit 125"), 0o755)).To(Succeed())
	t.Setenv("PATH", bin)
	g.Expect(checkSharedFiles(t.Context(), "image", "/cache")).To(MatchError(MatchRegexp(`cannot see plumbline's files in /cache, .*docker.sock.*PLUMBLINE_CACHE`)))
}
