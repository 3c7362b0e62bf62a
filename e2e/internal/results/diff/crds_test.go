package diff_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

func serving(t *testing.T, definitions string) *folder {
	t.Helper()
	f := passing("v1.6.4", 1)
	NewWithT(t).Expect(json.Unmarshal([]byte(definitions), &f.crds.Definitions)).To(Succeed())
	return f
}

func TestCRDs(t *testing.T) {
	a := serving(t, `[{"group": "karpenter.sh", "kind": "Kettle", "versions": [{"name": "v1beta1", "fields": []}, {"name": "v1", "fields": [
		{"path": "after", "default": "720h"}, {"path": "same", "default": {"a": 1, "b": 2}, "enum": [1, 2]},
		{"path": "mode", "enum": ["boil"]}, {"path": "size", "type": "string"}]}]}]`)
	b := serving(t, `[{"group": "karpenter.sh", "kind": "Cup", "versions": []}, {"group": "karpenter.sh", "kind": "Kettle", "versions": [{"name": "v1", "fields": [
		{"path": "after", "default": "Never"}, {"path": "same", "default": {"b": 2, "a": 1}, "enum": [2, 1]},
		{"path": "mode", "enum": ["warm", "boil"], "default": "boil"}, {"path": "size", "type": "integer", "required": true},
		{"path": "lids"}, {"path": "lids[]"}, {"path": "lids[].colour"}, {"path": "lids[].shut", "default": true}]}]}]`)
	NewWithT(t).Expect(compare(t, a, b).Differences).To(say(
		"Kinds that only B serves | Cup (karpenter.sh)",
		"API versions that only A serves | Kettle | v1beta1",
		`Defaults that differ (A -> B) | Kettle after | "720h" -> "Never"`,
		`Defaults that differ (A -> B) | Kettle mode | none -> "boil"`,
		`Allowed values that differ (A -> B) | Kettle mode | "boil" -> "boil" | "warm"`,
		"Types that differ (A -> B) | Kettle size | string -> integer",
		"Requirements that differ (A -> B) | Kettle size | optional -> required",
		"Fields that only B serves | Kettle lids",
		"Fields that only B serves | Kettle lids[].shut | default true"))
}

func TestCRDsThatOneSideCouldNotReadAreNoDifference(t *testing.T) {
	g := NewWithT(t)
	buffers := `[{"group": "` + crd.BufferGroup + `", "kind": "CapacityBuffer", "versions": []}]`
	existing := passing("v1.6.4", 1)
	existing.run.Cluster = "existing"
	g.Expect(compare(t, serving(t, buffers), existing).Differences).To(BeEmpty())

	refused := passing("v1.6.4", 1)
	refused.crds.Unread = "the run had no permission"
	c := compare(t, serving(t, buffers), refused)
	g.Expect(c.Differences).To(BeEmpty())
	g.Expect(c.NotCompared).To(say("CRDs, as on B the run had no permission"))
}
