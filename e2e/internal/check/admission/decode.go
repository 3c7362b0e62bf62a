package admission

import (
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/v2"
	"errors"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Kubernetes's parser takes minutes over a quantity such as 1e-999999999.
var (
	hugeExponent = regexp.MustCompile(`[eE][+-]?\d{4}`)
	errQuantity  = errors.New("must be a quantity, such as 500m or 2Gi")
)

// decoding is Kubernetes's own, by a decoder that also says where a value of any type went wrong.
var decoding = json.JoinOptions(
	jsonv1.DefaultOptionsV1(), json.MatchCaseInsensitiveNames(false), jsonv1.ReportErrorsWithLegacySemantics(false),
	json.WithUnmarshalers(json.UnmarshalFunc(func(written []byte, into *resource.Quantity) error {
		const longestQuantity = 100
		if len(written) > longestQuantity || hugeExponent.Match(written) || into.UnmarshalJSON(written) != nil {
			return errQuantity
		}
		return nil
	})))

// decode returns the first error and, for an unknown field, the type that lacks it. No error quotes a value.
func decode[T any](content []byte, into T, strict bool) (*FieldError, reflect.Type) {
	err := json.Unmarshal(content, into, decoding, json.RejectUnknownMembers(strict))
	if err == nil {
		return nil, nil
	}
	wrong, located := errors.AsType[*json.SemanticError](err)
	if !located {
		return &FieldError{Problem: err.Error()}, nil
	}
	fieldErr := &FieldError{}
	for token := range wrong.JSONPointer.Tokens() {
		if _, err := strconv.ParseUint(token, 10, 32); err == nil {
			fieldErr.Path += "[" + token + "]"
		} else {
			fieldErr.Path += "." + token
		}
	}
	fieldErr.Path = strings.TrimPrefix(fieldErr.Path, ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return new(unknownField(fieldErr.Path, wrong.JSONPointer.LastToken(), fieldsOf(wrong.GoType))), wrong.GoType
	case errors.Is(err, errQuantity):
		fieldErr.Problem = errQuantity.Error()
	default:
		fieldErr.Problem = "must be " + inWords(wrong.GoType)
	}
	return fieldErr, nil
}

func unknownField(path, name string, known []string) FieldError {
	return FieldError{Path: path, Problem: "unknown field", Unknown: true, Suggestion: text.Closest(name, known)}
}

// decodeStrictly finds every error, by dropping each field that has one and trying again. It returns what is left of the object.
func decodeStrictly[T any](object manifest.Object, fresh func() T, isNewer func(owner reflect.Type, path string) bool) (typed T, left manifest.Object, invalid []FieldError) {
	// Placeholder values and newer fields cost a try, but are not errors.
	for range 4 * maxErrors {
		typed = fresh()
		fieldErr, owner := decode(object.JSON(), typed, true)
		if fieldErr == nil {
			break
		}
		if fieldErr.Unknown && !isNewer(owner, fieldErr.Path) || !fieldErr.Unknown && !isPlaceholderValue(object, fieldErr.Path) {
			invalid = append(invalid, *fieldErr)
		}
		object = object.Without(fieldErr.Path)
		if len(invalid) == maxErrors || fieldErr.Path == "" {
			break
		}
	}
	return typed, object, invalid
}

// isPlaceholderValue is true of a generated value, but not of a list or mapping that only has one somewhere.
func isPlaceholderValue(object manifest.Object, path string) bool {
	field := object.Field(path)
	return field.HasPlaceholder && field.Len == 0
}

func fieldsOf(owner reflect.Type) (names []string) {
	if owner.Kind() != reflect.Struct {
		return nil
	}
	for field := range owner.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		} else if field.Anonymous {
			names = append(names, fieldsOf(field.Type)...)
		}
	}
	return names
}

func inWords(wanted reflect.Type) string {
	for wanted != nil && wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	if wanted == nil {
		return "of another type"
	}
	byName := map[string]string{
		"IntOrString": "a whole number or a string", "Time": "a time, such as 2026-01-01T00:00:00Z", "MicroTime": "a time",
		"Duration": "a duration of less than 290 years, such as 90m", "NillableDuration": "Never, or a duration of less than 290 years",
	}
	byKind := map[reflect.Kind]string{
		reflect.String: "a string; put it in quotes", reflect.Bool: "true or false", reflect.Slice: "a list",
		reflect.Map: "a mapping", reflect.Struct: "a mapping", reflect.Int32: "a whole number of 32 bits",
	}
	if wanted == reflect.TypeFor[[]byte]() {
		return "text in base64"
	}
	return cmp.Or(byName[wanted.Name()], byKind[wanted.Kind()], "a whole number")
}
