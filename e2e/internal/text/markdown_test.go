package text

import (
	"bytes"
	"flag"
	"html"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

var hostile = rapid.Map(rapid.SliceOf(rapid.SampledFrom([]string{
	"`", "```", "~~~", "*", "**", "_", "\\", "|", "<b>", "</details>", "<!--", "&amp;", "[a](b)", "![a](b)", "[^1]", "http://a.test", "www.a.test",
	"me@a.test", "#1", "$", ":x:", "\n", "\n\n# ", "\r", "\x1b", " ", "a",
})), func(parts []string) string { return strings.Join(parts, "") })

// inside renders Markdown as GitHub does, and returns the text between two pieces of HTML. There must be no other.
func inside(t *rapid.T, markdown, before, after string) string {
	var page bytes.Buffer
	if err := goldmark.New(goldmark.WithExtensions(extension.GFM)).Convert([]byte(markdown), &page); err != nil {
		t.Fatal(err)
	}
	_, rest, opened := strings.Cut(page.String(), before)
	content, closed := strings.CutSuffix(rest, after)
	if !opened || !closed || strings.Contains(content, "<") {
		t.Fatalf("%q renders as %q", markdown, page.String())
	}
	return html.UnescapeString(content)
}

func TestMarkdownStaysInItsCell(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := hostile.Draw(t, "s")
		cell := inside(t, "| h |\n|---|\n| "+Markdown(s, 1000)+" |\n", "<td>", "</td>\n</tr>\n</tbody>\n</table>\n")
		NewWithT(t).Expect(strings.ReplaceAll(cell, "\u2060", "")).To(Equal(Line(s, 1000)))
	})
}

func TestCodeBlockCannotBeClosed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := hostile.Draw(t, "s") + "."
		NewWithT(t).Expect(inside(t, CodeBlock(s), `<pre><code class="language-text">`, "\n</code></pre>\n")).To(Equal(Printable(s)))
	})
}

func TestDecodeFollowsTheByteOrderMark(t *testing.T) {
	g := NewWithT(t)
	for name, saved := range map[string]string{"no mark": "é", "UTF-8": "\ufeffé", "UTF-16LE": "\xff\xfe\xe9\x00", "UTF-16BE": "\xfe\xff\x00\xe9"} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(io.ReadAll(Decode(strings.NewReader(saved)))).To(BeEquivalentTo("é"))
		})
	}
	_, err := io.ReadAll(Decode(strings.NewReader("caf\xe9 ")))
	g.Expect(err).To(MatchError(ContainSubstring("invalid UTF-8")))
}
