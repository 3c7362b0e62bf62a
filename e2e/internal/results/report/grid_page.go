package report

import (
	"bytes"
	_ "embed"
	"errors"
	"html/template"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

var (
	//go:embed page/grid.html
	gridTemplate string
	//go:embed page/grid.css
	gridStyle string
)

// page is grid.html for a folder. It has no script.
func (l layout) page(dir string) ([]byte, error) {
	page, err := template.New(GridPageFile).Funcs(template.FuncMap{
		"printable": text.Printable, "portable": portable, "join": strings.Join,
		"report": func(h head) string { return linkToReport(dir, h.Folder) },
	}).Parse(pageSignature + "\n" + gridTemplate)
	if err != nil {
		return nil, err
	}
	style := pageStyle + gridStyle
	var content bytes.Buffer
	err = page.Execute(&content, struct {
		layout
		Style  template.CSS
		Policy string
	}{l, template.CSS(style), "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + sourceHash(style)})
	return content.Bytes(), err
}

// linkToReport is relative to dir. It is empty if the folder has no report.html.
func linkToReport(dir, folder string) string {
	from, fromErr := filepath.Abs(dir)
	to, toErr := filepath.Abs(filepath.Join(folder, pageFile))
	path, relErr := filepath.Rel(from, to)
	if _, err := os.Stat(to); folder == "" || errors.Join(fromErr, toErr, relErr, err) != nil {
		return ""
	}
	return (&url.URL{Path: filepath.ToSlash(path)}).String()
}
