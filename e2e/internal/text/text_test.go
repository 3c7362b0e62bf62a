package text

import (
	"os/exec"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
)

func TestShellWordStaysText(t *testing.T) {
	for _, word := range []string{"", "plain/path-1.2", "two words", "it's", "$(echo no)", "`echo no`", `\"`, "^a/b$", "~", "*", "a\nb", "a\n"} {
		t.Run(strconv.Quote(word), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(exec.Command("/bin/sh", "-c", "printf '[%s]' "+ShellWord(word)).Output()).To(BeEquivalentTo("[" + word + "]"))
		})
	}
}

func TestLine(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Line(" a\n\tb \x1b[31m", 20)).To(Equal("a b \uFFFD[31m"))
	g.Expect(Line("äöüß", 4)).To(Equal("äöüß"))
	g.Expect(Line("äöüß!", 4)).To(Equal("äöü…"))
}
