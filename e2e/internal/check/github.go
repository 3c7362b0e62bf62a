package check

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

var (
	escapeData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	escapeProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// paragraph is a finding as one text, for a tool that shows it beside the line.
func (f Finding) paragraph() string {
	lines := []string{asPrefix(f.Object) + f.Message}
	for _, detail := range f.details() {
		lines = append(lines, detail[0]+": "+detail[1])
	}
	return strings.Join(lines, "\n")
}

// WriteGitHub writes the workflow commands that annotate a pull request. A user's text is only ever inside one, so it cannot start another.
func (r *Report) WriteGitHub(w io.Writer) error {
	out := bufio.NewWriter(w)
	command := func(level string, where manifest.Position, title, message string) {
		place := when(where.File != "", fmt.Sprintf("file=%s,line=%d,", escapeProperty.Replace(relative(where.File)), max(where.Line, 1)))
		fmt.Fprintf(out, "::%s %stitle=%s::%s\n", level, place, escapeProperty.Replace(title), escapeData.Replace(message))
	}
	for _, f := range r.Findings {
		command(map[Severity]string{Error: "error", Warning: "warning", Note: "notice"}[f.Severity], f.Position, f.ID, f.paragraph())
	}
	for _, omission := range r.NotChecked {
		command("notice", omission.Position, "not checked", omission.Object+": "+omission.Reason)
	}
	for _, notice := range r.Notices {
		command("notice", manifest.Position{}, "plumbline", notice)
	}
	if r.Upgrade != nil {
		r.Upgrade.write(out, r.Karpenter)
	}
	fmt.Fprintln(out, r.summary())
	return out.Flush()
}
