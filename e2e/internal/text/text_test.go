package text

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestLine(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Line(" a\n\tb \x1b[31m", 20)).To(Equal("a b \uFFFD[31m"))
	g.Expect(Line("äöüß", 4)).To(Equal("äöüß"))
	g.Expect(Line("äöüß!", 4)).To(Equal("äöü…"))
}

func TestADurationKeepsItsTwoLargestUnits(t *testing.T) {
	for written, want := range map[string]string{"0s": "0s", "59.6s": "1m", "90s": "1m30s", "59m59.9s": "1h", "24h": "24h", "1h30m20s": "1h30m", "84h": "3d12h", "720h": "30d"} {
		length, _ := time.ParseDuration(written)
		NewWithT(t).Expect(Duration(length)).To(Equal(want))
	}
}
