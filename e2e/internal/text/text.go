// Package text keeps other people's strings harmless on a terminal, in a shell and in Markdown.
package text

import (
	"regexp"
	"strings"
	"unicode"
)

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWord quotes s so that a POSIX shell reads it as one literal word.
func ShellWord(s string) string {
	if shellSafe.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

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
