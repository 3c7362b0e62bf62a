package admission

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// fieldErrorsOf converts validation errors, in a fixed order, and drops those about a placeholder value.
func fieldErrorsOf(errs field.ErrorList, object manifest.Object) (invalid []FieldError) {
	written := func(err *field.Error) string {
		value, _ := err.BadValue.(string) // any other has no member to point to
		return value
	}
	slices.SortStableFunc(errs, func(a, b *field.Error) int {
		return cmp.Or(cmp.Compare(a.Field, b.Field), cmp.Compare(a.Detail, b.Detail), cmp.Compare(written(a), written(b)))
	})
	for _, err := range errs {
		path := strings.TrimPrefix(err.Field, "<nil>")
		if len(invalid) == maxErrors {
			break
		}
		// These errors name the labels, and not the one at fault.
		if strings.HasSuffix(strings.ToLower(path), "labels") {
			path = object.Narrow(path, written(err))
		}
		if isPlaceholderValue(object, path) || object.IsUnfilled(path) {
			continue
		}
		shown := *err
		// The schema's messages repeat the path, and a rule's would quote a whole list.
		shown.Detail = strings.TrimPrefix(err.Detail, err.Field+" in body ")
		if value := reflect.ValueOf(err.BadValue); value.Kind() == reflect.Map || value.Kind() == reflect.Slice || err.BadValue == "object" || err.BadValue == "array" {
			shown.BadValue = field.OmitValueType{}
		}
		invalid = append(invalid, FieldError{Path: path, Problem: shown.ErrorBody(), Missing: err.Type == field.ErrorTypeRequired})
	}
	return slices.Compact(invalid)
}
