package build

import (
	"io/fs"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"

	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/kwok"
)

var decoratorTags = providers.Default().Source().Decorator.Tags

func TestTagsFollowTheSource(t *testing.T) {
	g := NewWithT(t)
	source := fstest.MapFS{
		"kwok/cloudprovider/helpers.go":   {Data: []byte("func ConstructInstanceTypes(ctx context.Context)")},
		"kwok/apis/v1alpha1/class.go":     {Data: []byte("type KWOKNodeClass struct{}")},
		"pkg/cloudprovider/types.go":      {Data: []byte("type Offerings []Offering\ntype RepairPolicy struct{}")},
		"pkg/cloudprovider/types_test.go": {Data: []byte("ReservationIDLabel")},
	}
	g.Expect(tagsFor(source, decoratorTags)).To(ConsistOf("no_class_spec", "no_dra", "no_reservations", "no_reserved_labels", "offering_values"))
	delete(source, "kwok/apis/v1alpha1/class.go")
	g.Expect(tagsFor(source, decoratorTags)).Error().To(MatchError(ContainSubstring("reading Karpenter's kwok/apis/v1alpha1")))
}

func TestEveryTagChoosesAFileOfTheDecorator(t *testing.T) {
	g := NewWithT(t)
	var constraints string
	g.Expect(fs.WalkDir(kwok.Sources, "provider", func(name string, _ fs.DirEntry, err error) error {
		content, _ := fs.ReadFile(kwok.Sources, name)
		constraints += string(content)
		return err
	})).To(Succeed())
	for _, t := range decoratorTags {
		g.Expect(constraints).To(ContainSubstring("//go:build !"+t.Name+"\n"), t.Name)
	}
}
