package plan

import (
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
	"github.com/plumbline/plumbline/e2e/internal/release/crd"
)

// Then plans what the cluster has once other manifests are applied to it. It must come before the plan is used.
//
// An object that they lack is deleted, as it would be after a pull request that removes it. It stays if it was exported, as an export has
// much that no repository does. It also stays if they have only Karpenter's objects and it is none, or the other way round.
func (p *Plan) Then(input repository.Input, items []check.Item) (*Plan, error) {
	m := &maker{before: p, Plan: &Plan{Options: p.Options, lineage: p.lineage, account: p.account}}
	m.account.Subnets, m.account.SecurityGroups, m.account.Images = slices.Clone(p.account.Subnets), slices.Clone(p.account.SecurityGroups), slices.Clone(p.account.Images)
	m.noteReading(input)
	isKarpenters := func(item check.Item) bool { return crd.IsKarpenters(item.Kind.Group) || isClass(item) }
	named, covered := lo.KeyBy(items, keyOf), lo.KeyBy(items, isKarpenters)
	accepted := slices.DeleteFunc(slices.Clone(items), m.passOver)
	applied, earlier := lo.KeyBy(accepted, keyOf), lo.KeyBy(p.items, keyOf)
	var merged []check.Item
	for _, old := range p.items {
		item, replaced := applied[keyOf(old)]
		switch {
		case replaced && staysBound(old, item):
			merged = append(merged, old)
		case replaced:
			if merged = append(merged, item); differs(old, item) {
				m.Changes = append(m.Changes, item.String()+lo.Ternary(isExported(old) && !isExported(item), " is applied over the export", " is changed"))
			}
		// One that is refused leaves the old one in place, and a class is kept for the pools or claims that name it.
		case lo.HasKey(named, keyOf(old)), isExported(old), !lo.HasKey(covered, isKarpenters(old)), isClass(old), old.Kind.GroupKind() == storageClassKind:
			merged = append(merged, old)
		default:
			m.Changes = append(m.Changes, old.String()+" is deleted")
		}
	}
	for _, item := range accepted {
		if !lo.HasKey(earlier, keyOf(item)) {
			merged, m.Changes = append(merged, item), append(m.Changes, item.String()+" is added")
		}
	}
	after, err := m.make(merged)
	for i, change := range m.Changes {
		if slices.ContainsFunc(m.LeftOut, func(n Note) bool { return n.Text == notSimulated && strings.HasPrefix(change, n.Object+" is ") }) {
			m.Changes[i] += ", but " + notSimulated
		}
	}
	return after, err
}

func isExported(item check.Item) bool {
	return item.Has("metadata.uid") || item.Has("metadata.resourceVersion") || item.Field("status").Len > 0
}

func differs(a, b check.Item) bool {
	content := func(item check.Item) string { return canonical(item.Without("status").Without("metadata").JSON()) }
	return content(a) != content(b)
}
