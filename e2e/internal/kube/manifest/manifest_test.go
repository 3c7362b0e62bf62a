package manifest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const (
	podYAML = "apiVersion: v1\nkind: Pod\nmetadata:\n  name: café\n  labels: &labels {app: a}\nspec:\n  nodeSelector: {app: a}\n"
	podJSON = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"café","labels":{"app":"a"}},"spec":{"nodeSelector":{"app":"a"}}}`
	// head makes an object of the lines that follow it, the first of which is line 4.
	head = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
)

func wanted(object Object) bool { return !object.Kind.Empty() && object.Kind.Group != "example.com" }

func read(content string, settings ...string) (Input, error) {
	r := Reader{Stdin: strings.NewReader(content), Values: lo.Must(ParseValues(settings)), Wanted: wanted}
	file, err := r.Load("-")
	if err == nil {
		err = r.Add(file)
	}
	if err != nil {
		return Input{}, err
	}
	return r.Finish()
}

func readOne(g Gomega, content string, settings ...string) (Object, Input) {
	input, err := read(content, settings...)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(input.Objects).To(HaveLen(1))
	return input.Objects[0], input
}

func utf16(order unicode.Endianness, bom unicode.BOMPolicy, s string) string {
	return lo.Must(unicode.UTF16(order, bom).NewEncoder().String(s))
}

func asItem(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

// forms has one pod as people keep it, and the line that spec.nodeSelector is then on.
var forms = map[string]struct {
	content string
	line    int
}{
	"plain":            {podYAML, 7},
	"CRLF":             {strings.ReplaceAll(podYAML, "\n", "\r\n"), 7},
	"CR":               {strings.ReplaceAll(podYAML, "\n", "\r"), 7},
	"BOM":              {"\uFEFF" + podYAML, 7},
	"BOM at a seam":    {"---\n\uFEFF" + podYAML, 8},
	"UTF-16LE":         {utf16(unicode.LittleEndian, unicode.UseBOM, podYAML), 7},
	"UTF-16BE JSON":    {utf16(unicode.BigEndian, unicode.UseBOM, podJSON), 1},
	"empty documents":  {"---\n# nothing\n---\n\n---\n" + podYAML + "...\n---\n", 12},
	"alias":            {strings.Replace(podYAML, "nodeSelector: {app: a}", "nodeSelector: *labels", 1), 7},
	"merge":            {strings.Replace(podYAML, "nodeSelector: {app: a}", "nodeSelector: {<<: [*labels, {app: b}]}", 1), 7},
	"merge overridden": {strings.Replace(podYAML, "nodeSelector: {app: a}", "nodeSelector: {<<: {app: b}, app: a}", 1), 7},
	"List":             {"apiVersion: v1\nitems:\n" + asItem(podYAML) + "kind: List\n", 9},
	"PodList":          {`{"apiVersion":"v1","kind":"PodList","items":[` + podJSON + `]}`, 1},
	"bare list":        {asItem(podYAML), 7},
	"JSON with tabs":   {strings.NewReplacer("{", "{\n\t", "é", `\u00e9`).Replace(podJSON), 5},
	"JSON stream":      {`{"apiVersion":"v1","kind":"List","items":[]}` + "\n" + podJSON, 2},
	"JSON documents":   {podJSON + "\n---\n", 1},
	"a default":        {strings.Replace(podYAML, "{app: a}", "{app: ${APP:-a}}", 2), 7},
}

func TestEveryFormGivesTheSameObject(t *testing.T) {
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			object, input := readOne(g, form.content)
			g.Expect(object.JSON()).To(MatchJSON(podJSON))
			g.Expect(object.String()).To(Equal("Pod café"))
			g.Expect(object.Field("spec.nodeSelector").Position).To(Equal(Position{"stdin", form.line}))
			g.Expect(input.LeftOut).To(BeEmpty())
			g.Expect(input.Placeholders).To(BeEmpty())
		})
	}
}

func TestItemsOfAServersListHaveItsKind(t *testing.T) {
	g := NewWithT(t)
	object, _ := readOne(g, `{"apiVersion":"apps/v1","kind":"DeploymentList","items":[{"metadata":{"name":"\ud83d\ude00\/"}}]}`)
	g.Expect(object.Kind).To(Equal(schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}))
	g.Expect(object.Name()).To(Equal("😀/"))
}

// refusals has input that cannot be read, and how its error begins.
var refusals = map[string]string{
	head + "spec:\n  a: 1\n  b: 2\n c: 3\n":     "stdin:7: this is not valid YAML: did not find expected key",
	head + "spec:\n\ta: 1\n":                    "stdin:5: this is not valid YAML: found character that cannot start any token; indent with spaces",
	head + "a: b\nspec: *hunter2\n":             "stdin:5: this is not valid YAML: an alias has no anchor",
	head + "spec: \x1b[2J\n":                    "stdin:4: this is not valid YAML: control characters",
	head + "a: \"b\nc: 1\nd: 2\n":               "stdin:4: this is not valid YAML: found unexpected end of stream",
	head + "a: [b, c\nd: 1\n":                   "stdin:4: this is not valid YAML: did not find expected ',' or ']'",
	head + "a: [\n":                             "stdin:4: this is not valid YAML: did not find expected node content",
	head + "spec:\n  a: 1\n  b\n    c: 1\n":     "stdin:6: this is not valid YAML: could not find expected ':'",
	head + "spec: {<<: 1}\n":                    "stdin:4: this is not valid YAML: << can merge only mappings",
	head + "${MORE}\n":                          "stdin:4: this is not valid YAML: could not find expected ':'; if the placeholder",
	head + "spec: &a [*a]\n":                    "stdin:4: this alias is inside its own anchor",
	head + "a: &a 1\n---\n" + head + "b: *a\n":  "stdin:9: this alias is inside its own anchor, or in another document",
	head + head:                                 "stdin:4: this key repeats the one on line 1",
	"{\"kind\": \"a\",\n\"kind\": \"b\"}":       "stdin:2: this key repeats the one on line 1",
	head + "spec: {${A}: 1, a: 2}\n":            "stdin:4: placeholder values make two keys below this line the same",
	head + "spec: caf\xe9\n":                    "stdin:4: encoding: invalid UTF-8; save the file as UTF-8",
	"kind: Pod\nmetadata: {}\n":                 "stdin:1: this object has no apiVersion",
	"# a\napiVersion: v1\nKind: Pod\nspec: {}":  "stdin:2: this object has no kind",
	"apiVersion: a/b/c\nkind: Pod\n":            "stdin:1: this object's apiVersion is not of the form",
	"apiVersion: ${API}\nkind: Pod\n":           "stdin:1: a placeholder in an apiVersion or a kind needs a value",
	"apiVersion: v1\nkind: List\nitems: {a: 1}": "stdin:3: the items of a list must be a list",

	head + "spec:\n\u00a0 a:\n    b: 1\n  c: 2\n": "stdin:5: this is not valid YAML: this line has a no-break space",
	head + "spec:\n\u00a0 a: 1\n":                 "stdin:5: this is not valid YAML: this line has a no-break space",
	head + "spec:\n  a:\u00a01\n  b: 2\n":         "stdin:5: this is not valid YAML: this line has a no-break space",

	utf16(unicode.LittleEndian, unicode.IgnoreBOM, head): "stdin:1: this is not text",

	"{{- if .Values.on }}\n" + head + "{{- end }}\n":                "stdin:1: this is a template",
	head + "spec:\n  nodeName: {{ $name }}\n":                       "stdin:5: this is a template",
	head + "spec:\n  nodeName: a-{{ .Release.Name }}\n":             "stdin:5: this is a template",
	head + "spec:\n  nodeName: \"{{ node }}\"\n":                    "stdin:5: this is a template",
	head + "spec:\n  a: 1\n  {{- toYaml $b | nindent 2 }}\n":        "stdin:6: this is a template",
	head + "{% if on %}\nspec: {}\n{% endif %}\n":                   "stdin:4: this is a template",
	head + "a: |\n  {{ $labels.pod }} is down\nb: 1\nc: 2\n d: 3\n": "stdin:8: this is not valid YAML",
}

func TestBadInputNamesItsLineAndCause(t *testing.T) {
	for content, message := range refusals {
		_, err := read(content)
		g := NewWithT(t)
		g.Expect(err).To(MatchError(HavePrefix(message)), content)
		g.Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
		g.Expect(errors.Is(err, ErrUnrendered)).To(Equal(strings.HasSuffix(message, "template")), content)
	}
}

func TestOtherProgramsTemplatesAreText(t *testing.T) {
	g := NewWithT(t)
	object, input := readOne(g, head+`spec:
  annotations: {summary: "{{ $labels.pod }}"}
  args: ["--format={{.Name}}", "${HOME}"] # and ${IN_A_COMMENT}
  script: |
    echo ${HOME} {{ x }}
    cat <<EOF>>log
`)
	g.Expect(object.Field("spec.args[1]").Text).To(Equal("${HOME}"))
	g.Expect(object.Field("spec.script").Text).To(Equal("echo ${HOME} {{ x }}\ncat <<EOF>>log\n"))
	g.Expect(input.Placeholders).To(BeEmpty())
}

func TestLimits(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	laughs := head + "a0: &a0 [x, x]\n"
	for i := range 60 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for name, test := range map[string]struct {
		content string
		want    error
	}{
		"size":             {head + "#" + strings.Repeat("x", maxBytes), errTooLarge},
		"size by --set":    {head + strings.Repeat("#${LONG}\n", maxBytes>>10), errTooLarge},
		"items":            {head + "a: [" + strings.Repeat("1,", maxEntries) + "]", errTooMany},
		"items of JSON":    {`{"a": [` + strings.Repeat("1,", maxEntries) + "1]}", errTooMany},
		"documents":        {strings.Repeat("---\n", maxEntries+1), errTooMany},
		"depth at limit":   {head + "a: " + nested(maxDepth), nil},
		"depth":            {head + "a: " + nested(maxDepth+1), errTooDeep},
		"depth for parser": {head + "a: " + nested(200_000), errTooDeep},
		"depth of JSON":    {nested(200_000), errTooDeep},
		"depth by aliases": {head + "a: &a " + nested(maxDepth) + "\nb: [*a]", errTooDeep},
		"alias values":     {laughs, errAliasesTooLarge},
		"alias bytes":      {head + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a,", 33) + "]", errAliasesTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(test.content, "LONG="+strings.Repeat("x", 1<<10))
			NewWithT(t).Expect(errors.Is(err, test.want)).To(BeTrue(), "%s: %v", name, err)
		})
	}
	g := NewWithT(t)
	g.Expect(read(head + "spec: {replicas: 100000}")).Error().NotTo(HaveOccurred())
	g.Expect(read(head + "spec: {replicas: 100001}")).Error().To(MatchError("stdin:4: spec.replicas is above the limit of 100000"))
	g.Expect(read(head + "spec: {parallelism: 1e30}")).Error().To(MatchError("stdin:4: spec.parallelism is above the limit of 100000"))
}

func TestWhatIsLeftOutIsListed(t *testing.T) {
	g := NewWithT(t)
	input, err := read(`apiVersion: v1
kind: Secret
metadata: {name: token, namespace: shop}
stringData: {password: "${hunter2}"}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: "{{ w }}"}, spec: {a: "${B}"}}
---
replicaCount: 2
---
groups: [{name: a, rules: []}]
---
{apiVersion: v1, kind: Config, metadata: {name: hunter2}}
`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(input.LeftOut).To(Equal([]Omission{
		{Position: Position{"stdin", 1}, Object: "Secret shop/token", Reason: "Secrets are never examined"},
		{Position: Position{"stdin", 6}, Object: "Widget {{ w }}", Reason: "no schema for its kind"},
		{Position: Position{"stdin", 8}, Reason: "not a Kubernetes object"},
		{Position: Position{"stdin", 12}, Reason: "a kubeconfig is never examined"},
	}))
	g.Expect(input.Objects).To(ConsistOf(HaveField("Kind", RuleFile)))
	g.Expect(input.Placeholders).To(BeEmpty())
}

func TestOtherToolsPlaceholdersAreUnfilled(t *testing.T) {
	for value, unfilled := range map[string]bool{
		"$ROLE": true, "a-$(ROLE)": true, `${join(",", a)}`: true, "<your role>": true, "__ROLE__": true, "CHANGEME": true, "ROLE_PLACEHOLDER": true,
		"${ROLE}": false, "ON_DEMAND": false, "5$": false, "a < b": false,
	} {
		g := NewWithT(t)
		object, _ := readOne(g, head+"spec:\n  role: "+value+"\n  other: a")
		g.Expect([]bool{object.IsUnfilled("spec"), object.IsUnfilled("spec.other")}).To(Equal([]bool{unfilled, false}), value)
	}
}

func TestFields(t *testing.T) {
	g := NewWithT(t)
	object, _ := readOne(g, head+"spec:\n  labels:\n    a: 1\n    a.b/c: two\n  list: &list\n  - x\n  - z: null\n  again: *list\n")
	for path, want := range map[string]Field{
		"spec.labels.a.b/c":   {Position: Position{"stdin", 7}, Given: true, Text: "two"},
		"spec.labels[a.b/c]":  {Position: Position{"stdin", 7}, Given: true, Text: "two"},
		"spec.labels.[a]":     {Position: Position{"stdin", 6}, Given: true, Text: "1"},
		"spec.list":           {Position: Position{"stdin", 8}, Given: true, Len: 2},
		"spec.list[1].z":      {Position: Position{"stdin", 10}},
		"spec.list[2]":        {Position: Position{"stdin", 8}},
		"spec.labels.missing": {Position: Position{"stdin", 5}},
	} {
		t.Run(path, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(object.Field(path)).To(Equal(want), path)
		})
	}
	g.Expect(string(object.Without("spec.labels").Without("spec.list[0]").JSON())).To(HaveSuffix(`"spec":{"list":[null,{"z":null}],"again":["x",{"z":null}]}}`))
	g.Expect(object.Field("spec.list[0]").Text).To(Equal("x"), "the original is as it was")
}
