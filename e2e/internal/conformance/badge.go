package conformance

import (
	"fmt"
	"html/template"
	"io"
	"strings"

	"golang.org/x/mod/semver"
)

var badge = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="{{.Width}}" height="20" role="img" aria-label="{{.Label.Text}}: {{.Message.Text}}">
<title>{{.Label.Text}}: {{.Message.Text}}</title>
{{- range .Parts}}
<rect x="{{.X}}" width="{{.Width}}" height="20" fill="{{.Colour}}"/>
<text x="{{.TextX}}" y="14" textLength="{{.TextWidth}}" fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">{{.Text}}</text>
{{- end}}
</svg>
`))

type badgePart struct {
	Text, Colour               string
	X, Width, TextX, TextWidth int
}

func partAt(x int, text, colour string) badgePart {
	const padding, perLetter = 6, 6.2
	width := int(perLetter * float64(len(text)))
	return badgePart{Text: text, Colour: colour, X: x, Width: width + 2*padding, TextX: x + padding, TextWidth: width}
}

// writeBadge names the profiles with the worst result, so that it never claims more than the report.
func (r Report) writeBadge(w io.Writer) error {
	names := r.With(r.Result())
	message := strings.Join(names, ", ")
	if len(names) > 2 {
		message = fmt.Sprintf("%s and %d more", names[0], len(names)-1)
	}
	if message += " " + string(r.Result()); r.Simulated {
		message += " (simulated)"
	}
	label := partAt(0, strings.TrimSpace("Karpenter "+semver.MajorMinor(r.Core))+" conformance", "#555")
	verdict := partAt(label.Width, message, map[Result]string{Passed: "#2e7d32", Partial: "#9a6700", Failed: "#c62828"}[r.Result()])
	return badge.Execute(w, struct {
		Width          int
		Label, Message badgePart
		Parts          []badgePart
	}{label.Width + verdict.Width, label, verdict, []badgePart{label, verdict}})
}
