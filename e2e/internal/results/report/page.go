package report

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"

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
	//go:embed page/page.js
	pageScript string
	//go:embed page/timeline.js
	timelineScript string
)

func (d digest) page() ([]byte, error) {
	layout, err := template.New(pageFile).Funcs(template.FuncMap{"printable": text.Printable}).Parse(pageSignature + "\n" + pageTemplate)
	if err != nil {
		return nil, err
	}
	style, script := pageStyle+timelineStyle, timelineScript+pageScript
	var page bytes.Buffer
	err = layout.Execute(&page, struct {
		digest
		Style  template.CSS
		Script template.JS
		Policy string
	}{
		d, template.CSS(style), template.JS(script),
		// Should some text ever escape, the browser would still run and load nothing else.
		fmt.Sprintf("default-src 'none'; base-uri 'none'; form-action 'none'; style-src %s; script-src %s", sourceHash(style), sourceHash(script)),
	})
	return page.Bytes(), err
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
