package manifest

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestSetValuesAreText(t *testing.T) {
	g := NewWithT(t)
	object, input := readOne(g, head+`spec: {replicas: ${N}, name: "<<N>>", zones: [${var.zones}], args: ["${N:=9}"]}`, "N=1", "N=3", "var.zones=a, b=c")
	g.Expect(string(object.JSON())).To(HaveSuffix(`"spec":{"replicas":3,"name":"3","zones":["a","b=c"],"args":["3"]}}`))
	g.Expect(object.Field("spec").HasPlaceholder).To(BeFalse())
	g.Expect(input.Placeholders).To(BeEmpty())

	g.Expect(ParseValues([]string{"N"})).Error().To(MatchError(`--set "N" is not of the form NAME=VALUE`))
	g.Expect(ParseValues([]string{"N=a\nb"})).Error().To(MatchError(ContainSubstring("more than one line")))
}

func TestPlaceholderValuesSuitTheirFields(t *testing.T) {
	for written, want := range map[string]string{
		`{name: ${MY_TEAM}-a, ${MY_TEAM}: <<MY_TEAM>>}`:            `{"name":"my-team-a","my-team":"my-team"}`,
		`{name: a-${N}, replicas: ${N}}`:                           `{"name":"a-1","replicas":1}`,
		`{limits: {cpu: ${C}, memory: ${M}, a/gpu: "${G}Ki"}}`:     `{"limits":{"cpu":"100","memory":"100Gi","a/gpu":"1Ki"}}`,
		`{resources: {requests: {memory: ${M}}}}`:                  `{"resources":{"requests":{"memory":"1Gi"}}}`,
		`{expireAfter: ${E}, duration: ${H}h, nodes: "${P}%"}`:     `{"expireAfter":"720h","duration":"1h","nodes":"1%"}`,
		`{schedule: "0 ${HOUR} * * *"}`:                            `{"schedule":"0 1 * * *"}`,
		`{amiFamily: Bottlerocket, alias: ${A}}`:                   `{"amiFamily":"Bottlerocket","alias":"bottlerocket@v20250101"}`,
		`{alias: "${F}@${V}"}`:                                     `{"alias":"al2023@v20250101"}`,
		`{subnetSelectorTerms: [{id: ${A}}, {id: "subnet-${B}"}]}`: `{"subnetSelectorTerms":[{"id":"subnet-00000000000000001"},{"id":"subnet-00000000000000001"}]}`,
		`{operator: Gt, values: [${G}]}`:                           `{"operator":"Gt","values":["4"]}`,
		`{key: kubernetes.io/arch, values: [<<A>>]}`:               `{"key":"kubernetes.io/arch","values":["amd64"]}`,
	} {
		t.Run(written, func(t *testing.T) {
			g := NewWithT(t)
			object, _ := readOne(g, head+"spec: "+written)
			g.Expect(string(object.JSON())).To(HaveSuffix(`"spec":` + want + "}"))
		})
	}
}

func TestOneNameHasOneValue(t *testing.T) {
	g := NewWithT(t)
	input, err := read(head + "spec: {a: ${X}, b: c}\n---\n" + `{"apiVersion": "v1", "kind": "Pod", "spec": {"replicas": ${X}}}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(input.Placeholders).To(Equal([]Placeholder{{Position{"stdin", 4}, "X", "1"}}))
	first := input.Objects[0]
	g.Expect(first.Field("spec.a").Text).To(Equal("1"))
	for path, want := range map[string]bool{"spec": true, "spec.a": true, "spec.a.below": true, "spec.b": false, "spec.missing": false, "metadata": false} {
		t.Run(path, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(first.Field(path).HasPlaceholder).To(Equal(want), path)
		})
	}
}
