// Package crd reduces CustomResourceDefinitions to the facts that decide what becomes of a manifest.
package crd

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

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
