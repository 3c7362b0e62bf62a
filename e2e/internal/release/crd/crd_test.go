package crd_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

const kettles = `
spec:
  group: karpenter.example.com
  names: {kind: Kettle}
  versions:
  - {name: v1beta1, served: false}
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        required: [spec]
        properties:
          spec:
            type: object
            description: left out
            properties:
              modes: {type: array, default: [boil], items: {type: string, enum: [boil, warm]}}
              limits: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
`

func TestReduceKeepsTheFactsOfServedVersions(t *testing.T) {
	g := NewWithT(t)
	var definition apiextensionsv1.CustomResourceDefinition
	g.Expect(yaml.Unmarshal([]byte(kettles), &definition)).To(Succeed())
	g.Expect(json.Marshal(crd.Reduce(&definition))).To(MatchJSON(`{"group": "karpenter.example.com", "kind": "Kettle", "versions": [
		{"name": "v1", "storage": true, "fields": [
			{"path": "spec", "type": "object", "required": true},
			{"path": "spec.limits", "type": "object"},
			{"path": "spec.limits{}", "type": "integer or string"},
			{"path": "spec.modes", "type": "array", "default": ["boil"]},
			{"path": "spec.modes[]", "type": "string", "enum": ["boil", "warm"]}]}]}`))
}
