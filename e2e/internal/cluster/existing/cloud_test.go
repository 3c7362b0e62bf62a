package existing

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/role"
	"github.com/plumbline/plumbline/fixtures"
)

const leastCloud = "core: 1.10\ninstanceTypes: {small: {name: s, cpus: 2}, large: {name: l, cpus: 4}}\n"

func TestDescriptionGivesRolesAndWhatIsLacking(t *testing.T) {
	g := NewWithT(t)
	least, err := readDescription(file(t, leastCloud+"zones: [a, b]\n---\n"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(least.Core).To(HavePrefix("v1.10."))
	g.Expect(least.Roles.Small.CPU(60)).To(Equal("1200m"))
	g.Expect(least.Roles.Lacks()).To(And(HaveLen(6), Not(HaveKey(capability.InstanceTypes)), HaveKeyWithValue(capability.Zones, "--cloud FILE must give 3 zones")))

	example, err := os.ReadFile("../../../../examples/clouds/aws.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	full, err := readDescription(file(t, strings.ReplaceAll(string(example), `"False"`, "False")+"reservation: {id: cr-1, select: {spec: {terms: [{id: cr-1}]}}}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(full.Roles.Lacks()).To(BeEmpty())
	g.Expect(full.Roles.Drift).To(MatchJSON(`{"spec": {"tags": {"revision": "2"}}}`))
	g.Expect(full.Roles.Fault).To(Equal(role.Fault{Type: "AcceleratedHardwareReady", Status: corev1.ConditionFalse, Reason: "NvidiaXID79Error", After: 10 * time.Minute}))

	g.Expect(readDescription(file(t, strings.Replace(leastCloud, "1.10", "v1.15.3-0.20270101000000-abcdef123456", 1)))).To(HaveField("Core", "v1.15.2"))

	// A worker gets it as JSON.
	for _, sent := range []Description{least, full} {
		var received Description
		content, err := json.Marshal(sent)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Unmarshal(content, &received)).To(Succeed())
		g.Expect(received).To(Equal(sent))
	}
}

func TestBadDescriptionsAreNamed(t *testing.T) {
	for content, complaint := range map[string]string{
		"":                        "is empty",
		"zones: [a]":              `core: "" is no version`,
		"core: 0.37":              "is too old",
		"core: 1.15":              "instanceTypes.small needs a name and cpus",
		leastCloud + "zone: [a]":  "line 3: field zone not found",
		leastCloud + "drift: yes": "line 3: expected the fields of the NodeClass",
		strings.Replace(leastCloud, "cpus: 4", "cpus: 3", 1):         "at least twice its cpus",
		leastCloud + "zones: [a, a, b]":                              "empty or repeated",
		leastCloud + "capacityTypes: [on-demand, preemptible]":       `capacityTypes has "preemptible"`,
		leastCloud + "capacityTypes: [spot]":                         "lacks on-demand",
		leastCloud + "reservation: {id: a}":                          "needs both id and select",
		leastCloud + "fault: {type: Ready, status: True, after: 1m}": "a type other than Ready",
		leastCloud + "fault: {type: A, status: true, after: 1m}":     `fault.status is "true"`,
		leastCloud + "fault: {type: A, status: True, after: 1h}":     "valid choices: 1s to 15m0s",
	} {
		t.Run(complaint, func(t *testing.T) {
			o := options(t)
			o.CloudFile = file(t, content)
			_, err := o.Read()
			NewWithT(t).Expect(err).To(MatchError(And(HavePrefix("--cloud: "+o.CloudFile), ContainSubstring(complaint))))
		})
	}
}

func TestPoolKeepsToTheDescribedTypes(t *testing.T) {
	g, isolation := NewWithT(t), newTestShared(t)
	isolation.plan.CloudFile, isolation.plan.Described.Roles = "given", role.Cloud{Small: role.InstanceType{Name: "s"}, Large: role.InstanceType{Name: "l"}}
	for want, options := range map[string][]fixtures.PoolOption{"s l": nil, "gpu": {fixtures.InstanceTypes("gpu")}} {
		pool := fixtures.NodePool("pool", append(options, fixtures.NodeClass("default"))...)
		expectConfinedOnce(t, isolation, pool)
		var found []requirement
		g.Expect(pool.Spec.Template.Spec.Requirements).To(ContainElement(HaveField("Key", corev1.LabelInstanceTypeStable), &found))
		g.Expect(found).To(ConsistOf(HaveField("Values", strings.Fields(want))))
	}
}
