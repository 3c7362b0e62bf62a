package cmd

import (
	"os/exec"
	"strconv"
	"testing"

	"al.essio.dev/pkg/shellescape"
	. "github.com/onsi/gomega"
)

// Users paste the commands that plumbline prints into a shell.
func TestQuotedWordStaysText(t *testing.T) {
	for _, word := range []string{"", "plain/path-1.2", "two words", "it's", "$(echo no)", "`echo no`", `\"`, "^a/b$", "~", "*", "a\nb", "a\n"} {
		t.Run(strconv.Quote(word), func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(exec.Command("/bin/sh", "-c", "printf '[%s]' "+shellescape.Quote(word)).Output()).To(BeEquivalentTo("[" + word + "]"))
		})
	}
}
