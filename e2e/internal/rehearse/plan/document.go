package plan

import (
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/text/usererr"
)

// document is one of Karpenter's manifests. It is edited by patches, so that it keeps the fields of releases newer than our types.
type document struct {
	Object
	maker *maker
}

// open drops what the server owns, and the annotations, one of which may repeat the whole object.
func (m *maker) open(item check.Item) *document {
	d := &document{Object{subjectOf(item), item.Without("status").JSON()}, m}
	set(d, "metadata", metav1.ObjectMeta{Name: nameOf(item)})
	return d
}

// nameOf makes a name of a generateName, since the clusters of a rehearsal must agree on it.
func nameOf(item check.Item) string {
	if item.Field("metadata.name").Given {
		return item.Name()
	}
	return fmt.Sprintf("%s%d", item.Name(), item.Line)
}

// set replaces what is at a path such as spec.disruption.budgets.
func set[T any](d *document, path string, value T) {
	encoded, err := json.Marshal(value)
	d.maker.fail(d.Subject, err)
	d.remove(path)
	d.patch(path, string(encoded))
}

func (d *document) remove(path string) { d.patch(path, "null") }

func (d *document) patch(path, patch string) {
	for _, key := range slices.Backward(strings.Split(path, ".")) {
		patch = fmt.Sprintf("{%q:%s}", key, patch)
	}
	patched, err := jsonpatch.MergePatch(d.JSON, []byte(patch))
	d.maker.fail(d.Subject, err)
	if err == nil {
		d.JSON = patched
	}
}

// read decodes the fields that T has. What a placeholder value has made undecodable is the input's fault.
func read[T any](m *maker, item check.Item) (value T) {
	m.fail(subjectOf(item), json.Unmarshal(item.JSON(), &value))
	return value
}

func (m *maker) fail(subject Subject, err error) {
	if err != nil {
		m.errs = append(m.errs, usererr.BadInput(fmt.Errorf("%s: %s cannot be rehearsed: %w", subject.Position, subject.Object, err)))
	}
}

// encode takes one of Kubernetes's own types.
func encode(subject Subject, object client.Object) Object {
	object.GetObjectKind().SetGroupVersionKind(lo.Must(apiutil.GVKForObject(object, scheme.Scheme)))
	return Object{subject, lo.Must(json.Marshal(object))}
}

// canonical has the same keys in the same order, however they were written.
func canonical(content []byte) string {
	value := jsontext.Value(content)
	_ = value.Canonicalize() // the reader has made it, so it is valid
	return string(value)
}
