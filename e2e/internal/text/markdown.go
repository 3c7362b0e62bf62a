package text

import (
	"regexp"
	"strings"
)

// markup matches what GitHub reads as formatting, HTML, a table's bar, mathematics or the start of a link.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~$#]|:/|(?i:www)\\.")

// GitHub finds addresses, mentions, issue numbers and emoji after it has read the escapes, so only a word joiner stops it.
var references = strings.NewReplacer("@", "@&#8288;", "#", "#&#8288;", " :", " :&#8288;")

// Markdown is [Line] for the middle of a line of Markdown, or for a cell of a table.
func Markdown(s string, limit int) string {
	return references.Replace(markup.ReplaceAllStringFunc(Line(s, limit), func(match string) string {
		if strings.HasSuffix(match, ".") {
			return match[:len(match)-1] + `\.`
		}
		return `\` + match
	}))
}

// CodeBlock puts s between fences that nothing in it can close.
func CodeBlock(s string) string {
	longest, run := 2, 0
	for _, r := range s {
		run++
		if r != '`' {
			run = 0
		}
		longest = max(longest, run)
	}
	fence := strings.Repeat("`", longest+1)
	return fence + "text\n" + strings.TrimRight(Printable(s), "\n") + "\n" + fence + "\n"
}
