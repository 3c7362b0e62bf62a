package machines

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/api"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
	"github.com/plumbline/plumbline/kwok/cloud"
	"github.com/plumbline/plumbline/kwok/gpu"
)

func al2023(spec string) string {
	return "Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: application/node.eks.aws\n\nspec: {" + spec + "}\n--b--"
}

func bootOf(instanceType, userData string) api.Boot {
	return api.Boot{Instance: aws.Instance{
		ID: "i-1", Type: instanceType, Zone: aws.ZoneB, Image: aws.Image{ID: "ami-1"},
		Template: aws.LaunchTemplate{UserData: userData, VolumesGiB: map[string]int{"/dev/xvda": 30, "/dev/xvdb": 50}},
	}}
}

func planned(t *testing.T, boot api.Boot) plan {
	t.Helper()
	g := NewWithT(t)
	types, err := catalogue.Types(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	it, found := lo.Find(types, func(it catalogue.Type) bool { return it.Name == boot.Instance.Type })
	g.Expect(found).To(BeTrue())
	boot.Type = it
	p, err := planFor(boot)
	g.Expect(err).NotTo(HaveOccurred())
	return p
}

func expectAmounts(t *testing.T, got corev1.ResourceList, want string) {
	t.Helper()
	for pair := range strings.FieldsSeq(want) {
		name, amount, _ := strings.Cut(pair, "=")
		if have, found := got[corev1.ResourceName(name)]; !found || !have.Equal(resource.MustParse(amount)) {
			t.Errorf("%s is %s, want %s", name, &have, amount)
		}
	}
}

func TestNodeResources(t *testing.T) {
	for _, c := range []struct{ name, instanceType, userData, capacity, allocatable string }{
		{"defaults", "m5.large", "", "cpu=2 memory=7577Mi pods=29 ephemeral-storage=30Gi", "cpu=1930m memory=6903Mi pods=29 ephemeral-storage=26Gi"},
		{"AL2023 reserves for the ENI limit", "m5.large", al2023("kubelet: {config: {maxPods: 110}}"), "pods=110", "memory=6903Mi pods=110"},
		{"Bottlerocket reserves for its pods", "m5.large", "[settings.kubernetes]\nmax-pods = 110", "ephemeral-storage=50Gi", "memory=6012Mi pods=110"},
		{"pods per core", "m5.large", al2023("kubelet: {config: {podsPerCore: 4}}"), "pods=8", "pods=8"},
		{
			"reserved by the user", "m5.large",
			al2023("kubelet: {config: {kubeReserved: {cpu: 500m, memory: 1000Mi}, systemReserved: {cpu: 100m}, evictionHard: {memory.available: 577Mi}}}"),
			"memory=7577Mi", "cpu=1400m memory=6000Mi",
		},
		{"more reserved than there is", "m5.large", al2023("kubelet: {config: {kubeReserved: {cpu: '3'}}}"), "cpu=2", "cpu=0"},
		{"arm64", "c6g.large", "", "memory=3729Mi", ""},
		{"RAID0", "g4dn.8xlarge", al2023("instance: {localStorage: {strategy: RAID0}}"), "ephemeral-storage=900G", "nvidia.com/gpu=1"},
		{"Neuron", "trn1.2xlarge", "", "", "aws.amazon.com/neuron=1 aws.amazon.com/neuroncore=2"},
		{"a kwok type", "c-4x-amd64-linux", "", "cpu=4 pods=64", "cpu=3920m memory=7133Mi"},
		{"a kwok GPU type", gpu.TypeWith2, "", "pods=110", "nvidia.com/gpu=2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			status := planned(t, bootOf(c.instanceType, c.userData)).node().Status
			expectAmounts(t, status.Capacity, c.capacity)
			expectAmounts(t, status.Allocatable, c.allocatable)
		})
	}
}

func TestNodeHasOnlyAKubeletsLabelsAndItsUserDatas(t *testing.T) {
	g := NewWithT(t)
	node := planned(t, bootOf("c6g.large", al2023("kubelet: {flags: [--node-labels=team=a], config: {registerWithTaints: [{key: k, effect: NoExecute}]}}"))).node()
	g.Expect(node.Name).To(Equal("i-1"))
	g.Expect(node.Spec).To(Equal(corev1.NodeSpec{ProviderID: "aws:///us-east-1b/i-1", Taints: []corev1.Taint{{Key: "k", Effect: corev1.TaintEffectNoExecute}}}))
	g.Expect(node.Annotations).To(HaveKeyWithValue("kwok.x-k8s.io/node", "fake"))
	g.Expect(node.Labels).To(Equal(map[string]string{
		"team": "a", corev1.LabelHostname: "i-1", corev1.LabelOSStable: "linux", corev1.LabelArchStable: "arm64",
		corev1.LabelInstanceTypeStable: "c6g.large", corev1.LabelTopologyZone: aws.ZoneB, corev1.LabelTopologyRegion: aws.Region,
	}))
	g.Expect(node.Status.Capacity).NotTo(HaveKey(gpu.Resource))
}

func TestWithoutAPluginOnlyTheLedgerKnowsTheDevices(t *testing.T) {
	g := NewWithT(t)
	boot := bootOf(gpu.TypeWith1, "")
	boot.NoDevicePlugin = true
	p := planned(t, boot)
	g.Expect(p.node().Status.Capacity).NotTo(HaveKey(gpu.Resource))
	g.Expect(p.node().Status.Allocatable).NotTo(HaveKey(gpu.Resource))
	g.Expect(p.Capacity).To(HaveKey(gpu.Resource))
}

func TestLedgerEntry(t *testing.T) {
	g := NewWithT(t)
	boot := bootOf("m5.large", "")
	g.Expect(planned(t, boot).ledgerEntry()).To(HaveField("Labels", map[string]string{cloud.InstanceLabel: "i-1"}))

	boot.Instance.Reservation = "cr-1"
	entry, err := planned(t, boot).ledgerEntry()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(entry.Namespace + "/" + entry.Name).To(Equal(cloud.LedgerNamespace + "/i-1"))
	g.Expect(entry.Labels).To(HaveKeyWithValue(cloud.ReservationLabel, "cr-1"))
	g.Expect(cloud.InstanceIn(entry)).To(And(HaveField("ProviderID", "aws:///us-east-1b/i-1"), HaveField("NodeName", "i-1"), HaveField("Image", "ami-1")))
}
