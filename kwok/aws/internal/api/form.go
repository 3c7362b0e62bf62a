package api

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/kwok/aws"
)

// form is a request of the query protocols, or a structure within one: Filter.1.Name is the Name of the first Filter.
type form struct {
	values url.Values
	prefix string
}

func (f form) get(name string) string { return f.values.Get(f.prefix + name) }

func (f form) in(name string) form { return form{f.values, f.prefix + name + "."} }

// list returns a list of strings.
func (f form) list(name string) (values []string) {
	for i := 1; ; i++ {
		value, found := f.values[f.prefix+name+"."+strconv.Itoa(i)]
		if !found {
			return values
		}
		values = append(values, value[0])
	}
}

// each returns a list of structures.
func (f form) each(name string) (members []form) {
	prefix, indexes := f.prefix+name+".", map[string]bool{}
	for key := range f.values {
		if rest, found := strings.CutPrefix(key, prefix); found {
			index, _, _ := strings.Cut(rest, ".")
			indexes[index] = true
		}
	}
	for i := range len(indexes) {
		members = append(members, form{f.values, prefix + strconv.Itoa(i+1) + "."})
	}
	return members
}

// count returns a positive number, or 0 if there is none.
func (f form) count(name string) (int, *fault) {
	text := f.get(name)
	if text == "" {
		return 0, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, refuse("InvalidParameterValue", "Value (%s) for parameter %s is invalid. Expecting a positive integer.", text, f.prefix+name)
	}
	return n, nil
}

func (f form) tags(name string) aws.Tags {
	tags := aws.Tags{}
	for _, tag := range f.each(name) {
		tags[tag.get("Key")] = tag.get("Value")
	}
	return tags
}

// tagsFor returns the tags that the form's tag specifications give to one type of resource.
func (f form) tagsFor(resourceType string) aws.Tags {
	tags := aws.Tags{}
	for _, specification := range f.each("TagSpecification") {
		if specification.get("ResourceType") == resourceType {
			maps.Copy(tags, specification.tags("Tag"))
		}
	}
	return tags
}

var listIndex = regexp.MustCompile(`\.\d+\b`)

// beyond names a parameter that is not among these, if there is one. An empty one, as an empty list is sent, says nothing.
func (f form) beyond(parameters []string) string {
	parameters = slices.Concat(parameters, []string{"Action", "Version", "DryRun"})
	for _, key := range slices.Sorted(maps.Keys(f.values)) {
		name := listIndex.ReplaceAllString(key, "")
		if f.values.Get(key) != "" && !slices.ContainsFunc(parameters, func(p string) bool { return strings.HasPrefix(name+".", p+".") }) {
			return name
		}
	}
	return ""
}
