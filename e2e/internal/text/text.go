// Package text reads and writes text files, and makes untrusted strings safe for a terminal and for Markdown.
package text

import (
	"fmt"
	"strings"
	"unicode"
)

// Printable replaces control characters, apart from newlines and tabs, and those that reorder the text around them.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Line folds s into one printable line of at most limit characters.
func Line(s string, limit int) string {
	runes := []rune(Printable(strings.Join(strings.Fields(s), " ")))
	if len(runes) <= limit {
		return string(runes)
	}
	return string(runes[:limit-1]) + "…"
}

// LineAt returns the number of the line that has a byte offset, counting from 1.
func LineAt(content string, offset int) int {
	return 1 + strings.Count(content[:min(offset, len(content))], "\n")
}

// Counted is like "1 node" or "2 nodes".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
