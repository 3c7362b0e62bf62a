package diff

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/release/crd"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

func (c *comparer) compareCRDs() {
	recorded := true
	c.eachWay(func(one, _ *run) {
		switch {
		case one.crds == nil:
			c.NotCompared.add(CRDs, fmt.Sprintf("CRDs, as there is no %s on %s", results.CRDsFile, one.name))
		case one.crds.Unread != "":
			c.NotCompared.add(CRDs, fmt.Sprintf("CRDs, as on %s %s", one.name, one.crds.Unread))
		default:
			return
		}
		recorded = false
	})
	if !recorded {
		return
	}
	a, b := c.definitions(c.a), c.definitions(c.b)
	for _, name := range sortedKeys(a, b) {
		if c.bothServe("Kinds", Item{Subject: name}, lo.HasKey(a, name), lo.HasKey(b, name)) {
			c.compareVersions(a[name], b[name])
		}
	}
}

// definitions leaves out a group that a run on an existing cluster does not read.
func (c *comparer) definitions(r *run) map[string]crd.Definition {
	read := lo.Filter(r.crds.Definitions, func(d crd.Definition, _ int) bool { return crd.IsKarpenters(d.Group) || !c.onExistingCluster() })
	return lo.KeyBy(read, func(d crd.Definition) string { return d.Kind + " (" + d.Group + ")" })
}

// bothServe adds a difference unless they do.
func (c *comparer) bothServe(plural string, item Item, inA, inB bool) bool {
	if inA != inB {
		c.Differences.add(CRDs, fmt.Sprintf("%s that only %s serves", plural, lo.Ternary(inA, c.a, c.b).name), item)
	}
	return inA && inB
}

func (c *comparer) compareVersions(definitionA, definitionB crd.Definition) {
	name, kind := func(v crd.Version) string { return v.Name }, definitionA.Kind
	a, b := lo.KeyBy(definitionA.Versions, name), lo.KeyBy(definitionB.Versions, name)
	stored := func(d crd.Definition) string {
		version, _ := lo.Find(d.Versions, func(v crd.Version) bool { return v.Storage })
		return version.Name
	}
	c.compareValues("Storage versions", kind, stored(definitionA), stored(definitionB))
	common := lo.Intersect(lo.Keys(a), lo.Keys(b))
	for _, version := range sortedKeys(a, b) {
		if c.bothServe("API versions", Item{Subject: kind, Detail: version}, lo.HasKey(a, version), lo.HasKey(b, version)) {
			c.compareFields(lo.Ternary(len(common) > 1, kind+" "+version, kind), a[version], b[version])
		}
	}
}

func (c *comparer) compareFields(kind string, versionA, versionB crd.Version) {
	path := func(f crd.Field) string { return f.Path }
	a, b := lo.KeyBy(versionA.Fields, path), lo.KeyBy(versionB.Fields, path)
	for _, path := range sortedKeys(a, b) {
		fieldA, inA := a[path]
		fieldB, inB := b[path]
		subject := kind + " " + path
		if inA && inB {
			c.compareValues("Defaults", subject, canonical(fieldA.Default), canonical(fieldB.Default))
			c.compareValues("Types", subject, fieldA.Type, fieldB.Type)
			c.compareValues("Requirements", subject, lo.Ternary(fieldA.Required, "required", "optional"), lo.Ternary(fieldB.Required, "required", "optional"))
			c.compareValues("Allowed values", subject, allowed(fieldA), allowed(fieldB))
			continue
		}
		// The fields below a new one go without saying, unless they have a default.
		item, value := Item{Subject: subject}, cmp.Or(canonical(fieldA.Default), canonical(fieldB.Default))
		if value != "" {
			item.Detail = "default " + value
		}
		if parent := parentOf(path); value != "" || lo.HasKey(a, parent) == lo.HasKey(b, parent) {
			c.bothServe("Fields", item, inA, inB)
		}
	}
}

func (c *comparer) compareValues(plural, subject, a, b string) {
	if a != b {
		c.Differences.add(CRDs, fmt.Sprintf("%s that differ (%s -> %s)", plural, c.a.name, c.b.name),
			Item{Subject: subject, Detail: cmp.Or(a, "none") + " -> " + cmp.Or(b, "none")})
	}
}

func parentOf(path string) string {
	return path[:max(0, strings.LastIndexAny(path, ".[{"))]
}

func allowed(field crd.Field) string {
	values := lo.Map(field.Enum, func(value json.RawMessage, _ int) string { return canonical(value) })
	slices.Sort(values)
	return cmp.Or(strings.Join(values, " | "), "any")
}

// canonical makes equal values equal text, whatever their spacing and order of keys.
func canonical(raw json.RawMessage) string {
	value := slices.Clone(raw)
	_ = value.Canonicalize() // it has been decoded once, or is empty
	return string(value)
}
