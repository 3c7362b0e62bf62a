package plan

import (
	"slices"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/check"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// classRef is how the user's pools name a class.
type classRef struct{ kind, name string }

// class is a NodeClass of the provider that runs.
type class struct {
	Object
	written classRef
	// given is nil if the input lacks the class, or it is another provider's.
	given *check.Item
	ref   karpv1.NodeClassReference
	pools []*Pool
	// reserves are the class's selectors of reservations.
	reserves []awsv1.CapacityReservationSelectorTerm
	// steered is the config of the kwok provider's cloud.
	steered cloud.Config
}

func (m *maker) classFor(pool Subject, ref karpv1.NodeClassReference, given map[classRef]check.Item) *class {
	written := classRef{ref.Kind, ref.Name}
	if known, found := lo.Find(m.classes, func(c *class) bool { return c.written == written }); found {
		return known
	}
	kind := m.Provider.NodeClassKind()
	c := &class{written: written, ref: karpv1.NodeClassReference{Group: kind.Group, Kind: kind.Kind, Name: ref.Name}}
	c.Subject = Subject{pool.Position, ref.Kind + " " + ref.Name}
	if item, found := given[written]; found {
		c.given, c.Subject = &item, subjectOf(item)
	}
	// Classes of two kinds may share a name.
	if ref.Kind != kind.Kind {
		c.ref.Name = ref.Name + "-placeholder-" + m.revision("placeholder "+ref.Name, ref.Kind)
	}
	m.classes = append(m.classes, c)
	return c
}

// finishClasses needs the pools, as a class's subnets and images must suit them.
func (m *maker) finishClasses(given []check.Item) {
	for _, c := range m.classes {
		if c.given != nil && c.given.Kind.GroupKind() == ec2ClassKind {
			c.reserves = read[ec2Class](m, *c.given).Spec.CapacityReservationSelectorTerms
		}
		if c.given != nil && c.written.kind == c.ref.Kind {
			m.target().fitClass(m, c)
			continue
		}
		m.substitute(c.Subject, "a plain %s takes its place, %s", c.ref.Kind,
			lo.Ternary(c.written.kind == c.ref.Kind, "as the input has none of that name to apply", "as its own provider is not run"))
		m.target().plainClass(m, c)
		if c.given != nil {
			m.target().revise(m, c, m.revision(c.Object.Object, canonical(c.given.At("spec").JSON())))
		}
	}
	for _, item := range given {
		if !slices.ContainsFunc(m.classes, func(c *class) bool { return c.written == classRef{item.Kind.Kind, item.Name()} }) {
			m.leaveOut(subjectOf(item), "no NodePool that is run names it")
		}
	}
}
