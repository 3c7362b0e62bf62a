package build

import (
	"context"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/kwok"
)

// ControlPlanePrograms lists the servers of a control plane.
func ControlPlanePrograms() []string {
	return []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
}

func controlPlaneRecipe(version string) recipe {
	r := kubernetesRecipe("Kubernetes", version, "kube-apiserver", "kube-controller-manager", "kube-scheduler")
	r.programs["etcd"], r.coldMinutes = "go.etcd.io/etcd/server/v3", 8
	return r
}

func kubectlRecipe(version string) recipe {
	r := kubernetesRecipe("kubectl", version, "kubectl")
	r.coldMinutes = 1
	return r
}

func kubeletRecipe(version string) recipe {
	r := kubernetesRecipe("kubelet", version, "kubelet", "kubeadm")
	r.coldMinutes = 2
	return r.forLinux()
}

func kubernetesRecipe(name, version string, commands ...string) recipe {
	r := recipe{
		name: name, module: "k8s.io/kubernetes", version: version, programs: map[string]string{},
		stagingVersion: "v0" + strings.TrimPrefix(version, "v1"),
	}
	for _, command := range commands {
		r.programs[command] = r.module + "/cmd/" + command
	}
	minor := strings.Split(version, ".")[1]
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		r.stamps = append(r.stamps, pkg+".gitVersion="+version, pkg+".gitMajor=1", pkg+".gitMinor="+minor)
	}
	return r
}

// kwokRecipe shares the default Karpenter's libraries. What is under test always gets those that its own release pins.
func kwokRecipe() recipe {
	return recipe{
		name: "kwok", module: "sigs.k8s.io/kwok", version: release.Kwok,
		programs:    map[string]string{"kwok": "sigs.k8s.io/kwok/cmd/kwok"},
		librariesOf: release.KarpenterModule + "@" + release.DefaultKarpenter,
		coldMinutes: 2,
	}
}

func helmRecipe() recipe {
	const module = "helm.sh/helm/v4"
	return recipe{
		name: "Helm", module: module, version: release.Helm,
		programs:    map[string]string{"helm": module + "/cmd/helm"},
		stamps:      []string{module + "/internal/version.version=" + release.Helm},
		coldMinutes: 3,
	}
}

var containerdPrograms = []string{"containerd", "ctr", "containerd-shim-runc-v2"}

func containerdRecipe() recipe {
	const module = "github.com/containerd/containerd/v2"
	r := recipe{
		name: "containerd", module: module, version: release.Containerd, goos: linux, programs: map[string]string{},
		stamps:      []string{module + "/version.Version=" + release.Containerd},
		coldMinutes: 2,
	}
	for _, program := range containerdPrograms {
		r.programs[program] = module + "/cmd/" + program
	}
	return r
}

// realNodeRecipe builds our own programs for the real kubelet, against the module that has its device plugin API.
func realNodeRecipe() recipe {
	return recipe{
		name: "device-plugin", module: "k8s.io/kubelet", version: release.KubeletAPI, goos: linux,
		sourceDigest: digestOf(embeddedDigest(kwok.RealNodeSources)),
		programs: map[string]string{
			"app":           scratchModule + "/kwok/realnode/internal/app",
			"device-plugin": scratchModule + "/kwok/gpu/internal/deviceplugin",
		},
		prepare:     func(_ context.Context, s *scratch) error { return writeOwnSources(s, kwok.RealNodeSources) },
		coldMinutes: 1,
	}
}
