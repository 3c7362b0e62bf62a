// Package crd reduces CustomResourceDefinitions to the facts that decide what becomes of a manifest.
package crd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/e2e-framework/klient/decoder"
)

// BufferGroup is that of CapacityBuffers, which Karpenter shares with the Cluster Autoscaler.
const BufferGroup = "autoscaling.x-k8s.io"

// IsKarpenters reports whether an API group is Karpenter's own, or a provider's, such as karpenter.k8s.aws.
func IsKarpenters(group string) bool { return strings.HasPrefix(group, "karpenter.") }

// Definition is one CRD.
type Definition struct {
	Group string `json:"group"`
	Kind  string `json:"kind"`
	// Versions are those that are served.
	Versions []Version `json:"versions"`
}

// Version is one API version of a kind.
type Version struct {
	Name    string  `json:"name"`
	Storage bool    `json:"storage,omitempty"`
	Fields  []Field `json:"fields"`
}

// Field is one node of a schema.
type Field struct {
	// Path is like spec.disruption.budgets[].nodes. The values of a map are at path{}.
	Path     string            `json:"path"`
	Type     string            `json:"type,omitempty"`
	Required bool              `json:"required,omitempty"`
	Default  json.RawMessage   `json:"default,omitempty"`
	Enum     []json.RawMessage `json:"enum,omitempty"`
}

// Validate refuses a stored definition that has lost a part.
func (d Definition) Validate() error {
	if d.Group == "" || d.Kind == "" || d.Versions == nil {
		return errors.New("it lacks its group, kind or versions")
	}
	for _, version := range d.Versions {
		if version.Name == "" || version.Fields == nil || slices.ContainsFunc(version.Fields, func(f Field) bool { return f.Path == "" }) {
			return fmt.Errorf("a version of %s lacks its name, its fields or a field's path", d.Kind)
		}
	}
	return nil
}

// Reduce keeps a CRD's served versions, each with its fields in the order of a walk by name.
func Reduce(definition *apiextensionsv1.CustomResourceDefinition) Definition {
	reduced := Definition{Group: definition.Spec.Group, Kind: definition.Spec.Names.Kind, Versions: []Version{}}
	for _, version := range definition.Spec.Versions {
		if !version.Served {
			continue
		}
		served := Version{Name: version.Name, Storage: version.Storage, Fields: []Field{}}
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			served.addProperties("", version.Schema.OpenAPIV3Schema)
		}
		reduced.Versions = append(reduced.Versions, served)
	}
	return reduced
}

func (v *Version) addProperties(prefix string, schema *apiextensionsv1.JSONSchemaProps) {
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		v.add(prefix+name, new(schema.Properties[name]), slices.Contains(schema.Required, name))
	}
}

func (v *Version) add(path string, schema *apiextensionsv1.JSONSchemaProps, required bool) {
	field := Field{Path: path, Type: schema.Type, Required: required}
	if schema.XIntOrString {
		field.Type = "integer or string"
	}
	if schema.Default != nil {
		field.Default = schema.Default.Raw
	}
	for _, value := range schema.Enum {
		field.Enum = append(field.Enum, value.Raw)
	}
	v.Fields = append(v.Fields, field)
	v.addProperties(path+".", schema)
	if schema.Items != nil && schema.Items.Schema != nil {
		v.add(path+"[]", schema.Items.Schema, false)
	}
	if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
		v.add(path+"{}", schema.AdditionalProperties.Schema, false)
	}
}

// ReadFolder loads a release's CRDs, one from each YAML file.
func ReadFolder(dir string) ([]*apiextensionsv1.CustomResourceDefinition, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("reading Karpenter's CRDs: %w", err)
	}
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := decoder.DecodeFile(os.DirFS(dir), entry.Name(), crd); err != nil {
			return nil, fmt.Errorf("reading the CRD %s: %w", entry.Name(), err)
		}
		crds = append(crds, crd)
	}
	return crds, nil
}
