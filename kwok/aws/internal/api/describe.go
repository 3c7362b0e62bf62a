package api

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// maxPage is small enough that the controller has to page through the catalogue. AWS too may return less than is asked for.
const maxPage = 100

// listing says how one of EC2's Describe actions selects.
type listing[T any] struct {
	// key is unique, and orders the pages.
	key func(T) string
	// named is the parameter that lists keys, and missing the error code for one that is not there.
	named, missing string
	filters        map[string]func(T) string
	// tags is nil for what cannot be tagged.
	tags func(T) aws.Tags
}

// describe returns the page of items that a request asks for, and the token of the next.
func (l listing[T]) describe(r *request, items []T) ([]T, string, *fault) {
	filters := r.form.each("Filter")
	for _, filter := range filters {
		r.call.Filters = append(r.call.Filters, filter.get("Name")+"="+strings.Join(filter.list("Value"), ","))
	}
	if keys := r.form.list(l.named); len(keys) > 0 {
		r.call.Resources = keys
		if absent := lo.Without(keys, lo.Map(items, func(item T, _ int) string { return l.key(item) })...); len(absent) > 0 {
			return nil, "", refuse(l.missing, "The %s '%s' does not exist", l.named, strings.Join(absent, ", "))
		}
		items = lo.Filter(items, func(item T, _ int) bool { return slices.Contains(keys, l.key(item)) })
	}
	for _, filter := range filters {
		values, known := l.field(filter.get("Name"))
		if !known {
			return nil, "", unsupported("the filter %s of %s", filter.get("Name"), r.call.Name())
		}
		patterns := lo.Map(filter.list("Value"), func(value string, _ int) *regexp.Regexp { return wildcard(value) })
		items = lo.Filter(items, func(item T, _ int) bool {
			return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return slices.ContainsFunc(values(item), p.MatchString) })
		})
	}
	size, refusal := r.form.count("MaxResults")
	if refusal != nil {
		return nil, "", refusal
	}
	items, next, valid := page(r, items, l.key, size, r.form.get("NextToken"))
	if !valid {
		return nil, "", refuse("InvalidPaginationToken", "The specified pagination token is not valid.")
	}
	return items, next, nil
}

// field returns what a filter of this name looks at.
func (l listing[T]) field(name string) (func(T) []string, bool) {
	if key, isTag := strings.CutPrefix(name, "tag:"); isTag && l.tags != nil {
		return func(item T) []string { return lo.Values(lo.PickByKeys(l.tags(item), []string{key})) }, true
	}
	if name == "tag-key" && l.tags != nil {
		return func(item T) []string { return lo.Keys(l.tags(item)) }, true
	}
	value, known := l.filters[name]
	return func(item T) []string { return lo.Compact([]string{value(item)}) }, known
}

func always[T any](value string) func(T) string { return func(T) string { return value } }

// wildcard reads a filter's value, in which * is any text, ? is at most one character, and a backslash escapes.
func wildcard(value string) *regexp.Regexp {
	var pattern strings.Builder
	escaped := false
	for _, c := range value {
		switch {
		case !escaped && c == '\\':
			escaped = true
			continue
		case !escaped && (c == '*' || c == '?'):
			pattern.WriteString("." + string(c))
		default:
			pattern.WriteString(regexp.QuoteMeta(string(c)))
		}
		escaped = false
	}
	return regexp.MustCompile("(?s)^" + pattern.String() + "$")
}

// page cuts out one page. A token holds the last key and not an offset, so that nothing is skipped when an earlier item goes meanwhile.
func page[T any](r *request, items []T, key func(T) string, size int, token string) (_ []T, next string, valid bool) {
	prefix := r.call.Name() + " after "
	if token != "" {
		text, err := base64.URLEncoding.DecodeString(token)
		last, ours := strings.CutPrefix(string(text), prefix)
		if err != nil || !ours {
			return nil, "", false
		}
		items = lo.Filter(items, func(item T, _ int) bool { return key(item) > last })
	}
	items = slices.SortedFunc(slices.Values(items), func(a, b T) int { return strings.Compare(key(a), key(b)) })
	if size < 1 || size > maxPage {
		size = maxPage
	}
	if len(items) <= size {
		return items, "", true
	}
	return items[:size], base64.URLEncoding.EncodeToString([]byte(prefix + key(items[size-1]))), true
}
