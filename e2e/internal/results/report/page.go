package report

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/results"
	"github.com/plumbline/plumbline/e2e/internal/results/timeline"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const pageSignature = `<!doctype html><html lang="en" data-generator="plumbline">`

var (
	//go:embed page/page.html
	pageTemplate string
	//go:embed page/page.css
	pageStyle string
	//go:embed page/timeline.css
	timelineStyle string
	//go:embed page/rehearsal.html
	rehearsalTemplate string
	//go:embed page/rehearsal.css
	rehearsalStyle string
	//go:embed page/page.js
	pageScript string
	//go:embed page/timeline.js
	timelineScript string
	//go:embed page/grid.html
	gridTemplate string
	//go:embed page/grid.css
	gridStyle string
)

// assets are the style and the script of a page, which may have no script.
type assets struct {
	Style  template.CSS
	Script template.JS
}

// Policy has the browser run and load nothing else, should some text ever escape.
func (a assets) Policy() string {
	policy := "default-src 'none'; base-uri 'none'; form-action 'none'; style-src " + sourceHash(string(a.Style))
	if a.Script != "" {
		policy += "; script-src " + sourceHash(string(a.Script))
	}
	return policy
}

// page is report.html.
func (d digest) page() ([]byte, error) {
	return renderPage(template.New(pageFile).Funcs(template.FuncMap{"plot": plot}), pageTemplate+rehearsalTemplate, struct {
		digest
		assets
	}{d, assets{template.CSS(pageStyle + timelineStyle + rehearsalStyle), template.JS(timelineScript + pageScript)}})
}

// page is grid.html for a folder.
func (l layout) page(dir string) ([]byte, error) {
	funcs := template.FuncMap{"portable": portable, "join": strings.Join, "report": func(h head) string { return linkToReport(dir, h.Folder) }}
	return renderPage(template.New(GridPageFile).Funcs(funcs), gridTemplate, struct {
		layout
		assets
	}{l, assets{Style: template.CSS(pageStyle + gridStyle)}})
}

func renderPage[T any](page *template.Template, source string, data T) ([]byte, error) {
	page, err := page.Funcs(template.FuncMap{"printable": text.Printable}).Parse(pageSignature + "\n" + source)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	err = page.Execute(&content, data)
	return content.Bytes(), err
}

func sourceHash(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// packedTimeline is gzipped JSON in base64, which the page unpacks only when the spec is opened.
func packedTimeline(h *history.History, failure *results.Failure) (string, error) {
	where := lo.FromPtr(failure)
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(timeline.Of(h, where.Subject, where.Time)), zipper.Close())
	// An attribute takes the URL alphabet without escapes.
	return base64.URLEncoding.EncodeToString(packed.Bytes()), err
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
