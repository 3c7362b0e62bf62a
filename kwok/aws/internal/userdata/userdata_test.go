package userdata

import (
	"strings"
	"testing"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
)

const karpentersNodeConfig = `
apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster: {name: plumbline}
  instance:
    localStorage: {strategy: RAID0}
  kubelet:
    config:
      maxPods: 42
      kubeReserved: {cpu: "1"}
      systemReserved: {memory: 1Gi}
      evictionHard: {memory.available: 5%}
      registerWithTaints:
      - {key: karpenter.sh/unregistered, effect: NoExecute}
      - {key: team, value: a, effect: NoSchedule}
      - {key: team, value: a, effect: NoExecute}
    flags:
    - --node-labels="empty=,karpenter.sh/nodepool=pool"
`

const bottlerocket = `
[settings.kubernetes]
cluster-name = 'plumbline'
max-pods = 42
kube-reserved = {cpu = '1'}
system-reserved = {memory = '1Gi'}
eviction-hard = {'memory.available' = '5%'}
node-labels = {empty = '', 'karpenter.sh/nodepool' = 'pool'}

[settings.kubernetes.node-taints]
team = ['a:NoSchedule', 'a:NoExecute']
'karpenter.sh/unregistered' = [':NoExecute']

[settings.bootstrap-commands.000-mount-instance-storage]
commands = [['apiclient', 'ephemeral-storage', 'init'], ['apiclient', 'ephemeral-storage', 'bind', '--dirs', '/var/lib/kubelet']]
`

// archive puts a script before the NodeConfigs.
func archive(nodeConfigs ...string) string {
	parts := []string{"MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n", "Content-Type: text/x-shellscript\n\n#!/bin/sh\ntrue"}
	for _, config := range nodeConfigs {
		parts = append(parts, "Content-Type: application/node.eks.aws\n\n"+config)
	}
	return strings.Join(parts, "\n--//\n") + "\n--//--\n"
}

func sampled(family string) Kubelet {
	return Kubelet{
		Family: family, MaxPods: lo.ToPtr[int32](42), RAID0: true,
		Labels: map[string]string{"karpenter.sh/nodepool": "pool", "empty": ""},
		Taints: []corev1.Taint{
			{Key: "karpenter.sh/unregistered", Effect: corev1.TaintEffectNoExecute},
			{Key: "team", Value: "a", Effect: corev1.TaintEffectNoSchedule},
			{Key: "team", Value: "a", Effect: corev1.TaintEffectNoExecute},
		},
		KubeReserved:   map[string]string{"cpu": "1"},
		SystemReserved: map[string]string{"memory": "1Gi"},
		EvictionHard:   map[string]string{"memory.available": "5%"},
	}
}

func TestReadsBothFamilies(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Parse(archive(karpentersNodeConfig))).To(Equal(sampled(awsv1.AMIFamilyAL2023)))
	g.Expect(Parse(bottlerocket)).To(Equal(sampled(awsv1.AMIFamilyBottlerocket)))
}

func TestKarpentersNodeConfigIsLaidOverTheUsers(t *testing.T) {
	const users = `
spec:
  kubelet:
    flags: ["--v=2", "--node-labels=own=yes,karpenter.sh/nodepool=other"]
    config:
      maxPods: 7
      podsPerCore: 3
      kubeReserved: {memory: 2Gi}
      registerWithTaints: [{key: own, value: "yes", effect: NoSchedule}]
`
	want := sampled(awsv1.AMIFamilyAL2023)
	want.Labels["own"], want.KubeReserved["memory"], want.PodsPerCore = "yes", "2Gi", lo.ToPtr[int32](3)
	NewWithT(t).Expect(Parse(archive(users, karpentersNodeConfig))).To(Equal(want))
}

func TestWhatIsNotSaidIsLeftToDefaults(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Parse("")).To(Equal(Kubelet{Family: awsv1.AMIFamilyAL2023}))
	g.Expect(Parse("[settings.kubernetes]\ncluster-name = 'plumbline'")).To(Equal(Kubelet{Family: awsv1.AMIFamilyBottlerocket}))
}

func TestOtherFamiliesAreRefused(t *testing.T) {
	for _, text := range []string{archive(), "<powershell>\n</powershell>", "#!/bin/sh\ntrue", "#cloud-config"} {
		NewWithT(t).Expect(Parse(text)).Error().To(MatchError(ErrFamily), text)
	}
}

func TestMalformedUserDataIsRefused(t *testing.T) {
	for text, complaint := range map[string]string{
		"MIME-Version: 1.0\n\nno parts":                                     "reading MIME",
		archive("spec: ["):                                                  "reading a NodeConfig",
		archive("spec: {kubelet: {flags: [--node-labels=bare]}}"):           "not key=value",
		archive("spec: {kubelet: {config: {kubeReserved: {cpu: a}}}}"):      "no quantity",
		"[settings.kubernetes.eviction-hard]\n'memory.available' = 'some%'": "no quantity or percentage",
		"[settings.kubernetes.node-taints]\nteam = ['a']":                   "not value:Effect",
	} {
		_, err := Parse(text)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(complaint)), text)
	}
}
