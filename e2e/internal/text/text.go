// Package text reads and writes text files, and makes untrusted strings safe for a terminal and for Markdown.
package text

import (
	"fmt"
	"strings"
	"time"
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

// Duration is like "45s", "1h30m" or "3d12h". It keeps the two largest units.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	large, small, format := day, time.Hour, "%dd%dh"
	switch d = d.Round(time.Second); {
	case d < time.Minute:
		return d.String()
	case d < time.Hour:
		large, small, format = time.Minute, time.Second, "%dm%ds"
	case d < 2*day:
		large, small, format = time.Hour, time.Minute, "%dh%dm"
	}
	if d = d.Round(small); d%large == 0 {
		return fmt.Sprintf(format[:3], d/large)
	}
	return fmt.Sprintf(format, d/large, d%large/small)
}
