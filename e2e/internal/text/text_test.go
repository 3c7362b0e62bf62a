package text

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestLine(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Line(" a\n\tb \x1b[31m", 20)).To(Equal("a b \uFFFD[31m"))
	g.Expect(Line("äöüß", 4)).To(Equal("äöüß"))
	g.Expect(Line("äöüß!", 4)).To(Equal("äöü…"))
}
