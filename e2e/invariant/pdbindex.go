package invariant

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// pdbIndex finds a pod's PDBs without trying all of them. Each is indexed by one label that it requires, if there is one.
type pdbIndex struct {
	byUID   map[types.UID]*pdb
	byLabel map[indexKey]sets.Set[*pdb]
}

type indexKey struct{ namespace, key, value string }

func newPDBIndex() pdbIndex {
	return pdbIndex{byUID: map[types.UID]*pdb{}, byLabel: map[indexKey]sets.Set[*pdb]{}}
}

func (x pdbIndex) add(b *pdb, selector *metav1.LabelSelector) {
	x.remove(b)
	var err error
	b.selector, err = metav1.LabelSelectorAsSelector(selector)
	if err != nil || selector == nil {
		return // it selects nothing
	}
	b.indexKey = indexKey{namespace: b.ref.Namespace}
	for key, value := range selector.MatchLabels {
		if s := (indexKey{b.ref.Namespace, key, value}); b.indexKey.key == "" || len(x.byLabel[s]) < len(x.byLabel[b.indexKey]) {
			b.indexKey = s
		}
	}
	if x.byLabel[b.indexKey] == nil {
		x.byLabel[b.indexKey] = sets.New[*pdb]()
	}
	x.byLabel[b.indexKey].Insert(b)
}

func (x pdbIndex) remove(b *pdb) { x.byLabel[b.indexKey].Delete(b) }

// selecting returns a pod's PDBs, by name.
func (x pdbIndex) selecting(p *pod) (found []*pdb) {
	search := func(key, value string) {
		for b := range x.byLabel[indexKey{p.ref.Namespace, key, value}] {
			if b.selector.Matches(labels.Set(p.labels)) {
				found = append(found, b)
			}
		}
	}
	search("", "")
	for key, value := range p.labels {
		search(key, value)
	}
	slices.SortFunc(found, func(a, b *pdb) int { return cmp.Compare(a.ref.Name, b.ref.Name) })
	return found
}
