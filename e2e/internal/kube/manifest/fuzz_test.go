package manifest

import (
	"encoding/json/jsontext"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
	kubectlyaml "sigs.k8s.io/yaml"
)

func FuzzRead(f *testing.F) {
	for _, form := range forms {
		f.Add(form.content)
	}
	for content := range refusals {
		f.Add(content)
	}
	f.Add(head + `spec: {replicas: ${N}, alias: "${A}@<<B>>", limits: {cpu: ${SET}}, values: [${V:-1}], ${K}: !!float 1e3}`)
	f.Fuzz(func(t *testing.T, content string) {
		g := NewWithT(t)
		input, err := read(content, "SET=1")
		if err != nil {
			located, ok := errors.AsType[*Error](err)
			g.Expect(ok).To(BeTrue(), "%v has no position", err)
			g.Expect(located.File).To(Equal("stdin"))
			g.Expect(located.Line).To(BeNumerically(">", 0), "%v", err)
		}
		for _, object := range input.Objects {
			g.Expect(jsontext.Value(object.JSON()).IsValid()).To(BeTrue(), "%s", object.JSON())
			g.Expect(object.Kind.Kind).NotTo(Equal("Secret"))
			g.Expect(object.Field("spec.a[0]").Line).To(BeNumerically(">", 0))
			g.Expect(object.Without("kind").Field("kind").Given).To(BeFalse())
		}
	})
}

func seed(t *testing.T) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		NewWithT(t).Expect(flag.Set("rapid.seed", "1")).To(Succeed())
	}
}

// flowValue draws YAML whose scalars are those that parsers disagree on.
func flowValue(t *rapid.T, depth int) string {
	scalars := []string{
		"a", "yes", "No", "on", "OFF", "y", `"yes"`, "true", "~", "null", `""`, "0", "-1", "010", "0x1F", "0o17", "1_000", "+5", "1.50", "1e3", "1.",
		"08", "12:30", "2026-01-02", "2026-01-02T03:04:05Z", "10%", "500m", "!!str 1", `'it''s'`, `"\u00e9\n"`,
	}
	shape := rapid.IntRange(0, min(depth, 2)).Draw(t, "shape")
	if shape == 0 {
		return rapid.SampledFrom(scalars).Draw(t, "scalar")
	}
	var parts []string
	for _, key := range []string{"a: ", "b: ", `"c": `}[:rapid.IntRange(0, 3).Draw(t, "size")] {
		parts = append(parts, map[int]string{2: key}[shape]+flowValue(t, depth-1))
	}
	return " [{"[shape:shape+1] + strings.Join(parts, rapid.SampledFrom([]string{",", ", "}).Draw(t, "comma")) + " ]}"[shape:shape+1]
}

func TestValuesAreTypedAsKubectlTypesThem(t *testing.T) {
	seed(t)
	rapid.Check(t, func(t *rapid.T) {
		g, content := NewWithT(t), head+"spec: "+flowValue(t, 4)
		object, _ := readOne(g, content)
		g.Expect(kubectlyaml.YAMLToJSON([]byte(content))).To(MatchJSON(object.JSON()))
	})
}

func TestEntriesBoundWhatTheParserAllocates(t *testing.T) {
	var count func(n *yaml.Node) int
	count = func(n *yaml.Node) (nodes int) {
		for _, child := range n.Content {
			nodes += 1 + count(child)
		}
		return nodes
	}
	const times = 100
	for _, content := range []string{
		"[" + strings.Repeat("a,", times) + "]", "[" + strings.Repeat(`"a":b,`, times) + "]", "[" + strings.Repeat("a: b,", times) + "]",
		"{" + strings.Repeat("a,", times) + "}", "[" + strings.Repeat("?a,", times) + "]", strings.Repeat("-\n", times), strings.Repeat("-\u2028", times),
		strings.Repeat("a:\n", times), strings.Repeat("? \n", times), strings.Repeat("- ", times), strings.Repeat("[", times) + strings.Repeat("]", times),
	} {
		t.Run(fmt.Sprintf("%.8q", content), func(t *testing.T) {
			var used usage
			var document yaml.Node
			g := NewWithT(t)
			g.Expect(errors.Join(used.countEntries(content), yaml.Unmarshal([]byte(content), &document))).To(Succeed(), content)
			g.Expect(count(&document)).To(BeNumerically("<=", 2*used.entries+1), content)
		})
	}
}
