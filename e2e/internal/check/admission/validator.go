package admission

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// validator takes the API server's steps for one version of a CRD, in its order and with its libraries.
type validator struct {
	structure *schema.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator
}

func newValidator(written *apiextensionsv1.JSONSchemaProps) (_ *validator, err error) {
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, &internal, nil); err != nil {
		return nil, err
	}
	v := &validator{}
	if v.structure, err = schema.NewStructural(&internal); err != nil {
		return nil, err
	}
	v.rules = cel.NewValidator(v.structure, true, celconfig.PerCallLimit)
	v.values, _, err = validation.NewSchemaValidator(&internal)
	return v, err
}

// envelope is what all of these kinds share. Their schemas leave the metadata to the server.
type envelope struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     json.RawMessage   `json:"spec"`
}

func (v *validator) admit(written manifest.Object) (Verdict, error) {
	outer, object, invalid := decodeStrictly(written, func() *envelope { return &envelope{} }, func(reflect.Type, string) bool { return false })
	var content unstructured.Unstructured
	if err := utiljson.Unmarshal(object.JSON(), &content.Object); err != nil {
		return Verdict{Errors: append(invalid, FieldError{Problem: "it has a number that is out of range"})}, nil //nolint:nilerr // the object is at fault
	}
	unknown := pruning.PruneWithOptions(content.Object, v.structure, true, schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true})
	for _, path := range unknown[:min(len(unknown), maxErrors)] {
		name, known := v.siblingsOf(path)
		invalid = append(invalid, unknownField(path, name, known))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(content.Object, v.structure)
	defaulting.Default(content.Object, v.structure)

	// The server clears the namespace of a kind that has none, and makes a name out of generateName.
	metadata := metav1.ObjectMeta{Name: outer.Metadata.Name, Labels: outer.Metadata.Labels, Annotations: outer.Metadata.Annotations}
	if metadata.Name == "" && outer.Metadata.GenerateName != "" {
		metadata.Name = outer.Metadata.GenerateName + "x"
	}
	errs := slices.Concat(
		apivalidation.ValidateObjectMeta(&metadata, false, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata")),
		validation.ValidateCustomResource(nil, content.Object, v.values),
		listtype.ValidateListSetsAndMaps(nil, v.structure, content.Object))
	if !slices.ContainsFunc(errs, blocksRules) {
		broken, _ := v.rules.Validate(context.Background(), nil, v.structure, content.Object, nil, celconfig.RuntimeCELCostBudget)
		errs = append(errs, broken...)
	}
	verdict := Verdict{Errors: append(invalid, fieldErrorsOf(errs, written)...)}
	if object.Kind != nodePool {
		return verdict, nil
	}
	stored, err := json.Marshal(content.Object)
	if pool, unreadable := typedPool(stored, object); pool != nil {
		verdict.Typed = pool
	} else if len(verdict.Errors) == 0 {
		verdict.Errors = unreadable
	}
	return verdict, err
}

// blocksRules is true of the errors after which the server does not run CEL.
func blocksRules(err *field.Error) bool {
	return slices.Contains([]field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}, err.Type)
}

// siblingsOf returns the name of an unknown field, and those that the schema has in its place.
func (v *validator) siblingsOf(path string) (name string, known []string) {
	structure := v.structure
	for {
		step, rest, deeper := strings.Cut(path, ".")
		step, _, indexed := strings.Cut(step, "[")
		child, found := structure.Properties[step]
		if !found || !deeper {
			return path, slices.Collect(maps.Keys(structure.Properties))
		}
		structure, path = &child, rest
		if indexed && child.Items != nil {
			structure = child.Items
		}
	}
}
