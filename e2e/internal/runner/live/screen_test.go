package live

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/plumbline/plumbline/e2e/internal/runner/live/termtest"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func lines(texts ...string) (made []Line) {
	for _, text := range texts {
		made = append(made, Line{{Green, text}})
	}
	return made
}

func TestOnlyACapableTerminalOutsideCIIsLive(t *testing.T) {
	g, term := NewWithT(t), termtest.New(t, 80, 24)
	g.Expect(Open(term.File)).NotTo(BeNil())
	g.Expect(Open(&bytes.Buffer{})).To(BeNil())
	null, err := os.Create(os.DevNull)
	g.Expect(err).NotTo(HaveOccurred())
	defer null.Close()
	g.Expect(Open(null)).To(BeNil())
	t.Setenv("CI", "true")
	g.Expect(Open(term.File)).To(BeNil())
	t.Setenv("CI", "")
	t.Setenv("TERM", "dumb")
	g.Expect(Open(term.File)).To(BeNil())
}

func TestBlockIsRedrawnBelowTheLinesThatStay(t *testing.T) {
	g, term := NewWithT(t), termtest.New(t, 12, 24)
	screen := Open(term.File)
	screen.Draw(nil, lines("a", "bbbbbbbbbb", "c", "0 done"))
	screen.Draw(lines("a is done at last"), lines("b", "1 done"))
	g.Expect(term.Lines()).To(Equal([]string{"a is done at", " last", "", "b", "1 done"}))
	screen.Draw(lines("end"), nil)
	g.Expect(term.Lines()).To(Equal([]string{"a is done at", " last", "end", ""}))
	g.Expect(term.Coloured).To(BeTrue())
}

func TestSmallTerminalKeepsTheLastLine(t *testing.T) {
	for rows, want := range map[int][]string{
		1: {""},
		2: {"", "counts"},
		3: {"", "  and 4 more", "counts"},
		5: {"", "日本語のテキ…", "b", "  and 2 more", "counts"},
	} {
		t.Run(fmt.Sprint(rows, " rows"), func(t *testing.T) {
			term := termtest.New(t, 14, rows)
			for range 2 {
				Open(term.File).Draw(nil, lines("日本語のテキストです", "b", "c", "d", "counts"))
			}
			NewWithT(t).Expect(term.Lines()).To(Equal(want), "%d rows", rows)
		})
	}
}

func TestResizeLeavesNothingBehind(t *testing.T) {
	g, term := NewWithT(t), termtest.New(t, 40, 24)
	screen, block := Open(term.File), lines(strings.Repeat("x", 30), "counts")
	screen.Draw(lines("kept"), block)
	g.Expect(term.Lines()).To(HaveLen(4))
	term.Resize(8, 24)
	screen.Draw(nil, block)
	g.Expect(term.Lines()).To(Equal([]string{"kept", "", "xxxxxx…", "counts"}))
	term.Resize(40, 24)
	screen.Draw(nil, block)
	g.Expect(term.Lines()).To(Equal([]string{"kept", "", strings.Repeat("x", 30), "counts"}))
}

func TestHostileTextStaysTextWithoutColour(t *testing.T) {
	g, term := NewWithT(t), termtest.New(t, 80, 24)
	t.Setenv("NO_COLOR", "1")
	hostile := lines("\x1b[2J\x1b]0;x\a\r\n\t\u009b31m\u202e\xff")
	Open(term.File).Draw(hostile, hostile)
	const shown = "�[2J�]0;x��  �31m��"
	g.Expect(term.Lines()).To(Equal([]string{shown, "", shown}))
	g.Expect(term.Coloured).To(BeFalse())
}

func TestAnyBlockGoesWithoutATrace(t *testing.T) {
	span := rapid.Map(rapid.StringOf(rapid.SampledFrom([]rune("a 語🙂\u0301\x1b\n"))), func(s string) Span { return Span{Red, s} })
	blocks := rapid.SliceOfN(rapid.Map(rapid.SliceOfN(span, 0, 3), func(spans []Span) Line { return spans }), 0, 8)
	term := termtest.New(t, 80, 24)
	screen := Open(term.File)
	rapid.Check(t, func(t *rapid.T) {
		term.Resize(rapid.IntRange(1, 20).Draw(t, "columns"), rapid.IntRange(1, 10).Draw(t, "rows"))
		screen.Draw(nil, blocks.Draw(t, "first"))
		screen.Draw(nil, blocks.Draw(t, "second"))
		screen.Draw(nil, nil)
		if left := term.Lines(); !slices.Equal(left, []string{""}) {
			t.Fatalf("left %q", left)
		}
	})
}
