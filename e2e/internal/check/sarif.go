package check

import (
	"encoding/json"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

const manual = "https://github.com/plumbline/plumbline/blob/main/docs/check.md"

// These are the parts of SARIF 2.1.0 that code scanning reads.
type (
	sarifText struct {
		Text string `json:"text"`
	}
	sarifRule struct {
		ID      string `json:"id"`
		HelpURI string `json:"helpUri"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region struct {
				StartLine int `json:"startLine"`
			} `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifSuppression struct {
		Kind          string `json:"kind"`
		Justification string `json:"justification"`
	}
	// sarifResult is a notification too, without its rule.
	sarifResult struct {
		RuleID       string             `json:"ruleId,omitempty"`
		Level        Severity           `json:"level"`
		Message      sarifText          `json:"message"`
		Locations    []sarifLocation    `json:"locations,omitempty"`
		Suppressions []sarifSuppression `json:"suppressions,omitempty"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifResult `json:"toolExecutionNotifications,omitempty"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name           string      `json:"name"`
				InformationURI string      `json:"informationUri"`
				Rules          []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
)

// relative is how a code host names a file, if it is below the working folder.
func relative(file string) string {
	if here, err := os.Getwd(); err == nil {
		if below, err := filepath.Rel(here, file); err == nil && filepath.IsLocal(below) {
			return below
		}
	}
	return filepath.Clean(file)
}

// plainText keeps SARIF from taking a user's brackets for a link.
var plainText = strings.NewReplacer("[", `\[`, "]", `\]`)

func resultAt(where manifest.Position, id string, level Severity, message string) sarifResult {
	result := sarifResult{RuleID: id, Level: level, Message: sarifText{plainText.Replace(message)}}
	if where.File != "" {
		var location sarifLocation
		location.Physical.Artifact.URI, location.Physical.Region.StartLine = (&url.URL{Path: relative(where.File)}).String(), max(where.Line, 1)
		result.Locations = []sarifLocation{location}
	}
	return result
}

// WriteSARIF writes the findings for code scanning, the ignored ones as suppressed.
func (r *Report) WriteSARIF(w io.Writer) error {
	var run sarifRun
	driver := &run.Tool.Driver
	driver.Name, driver.InformationURI = "plumbline", manual
	driver.Rules = lo.Map(ruleIDs(), func(id string, _ int) sarifRule { return sarifRule{id, manual + "#findings"} })
	run.Results = lo.Map(r.Findings, func(f Finding, _ int) sarifResult { return resultAt(f.Position, f.ID, f.Severity, f.paragraph()) })
	for _, ignored := range r.Ignored {
		result := resultAt(ignored.Position, ignored.ID, ignored.Severity, ignored.paragraph())
		result.Suppressions = []sarifSuppression{{lo.Ternary(ignored.excuse != "", "inSource", "external"), ignored.Reason}}
		run.Results = append(run.Results, result)
	}
	invocation := sarifInvocation{Successful: r.Objects > 0}
	for _, omission := range r.NotChecked {
		invocation.Notifications = append(invocation.Notifications, resultAt(omission.Position, "", Warning, "not checked: "+omission.Object+": "+omission.Reason))
	}
	steps := lo.Map(lo.FromPtr(r.Upgrade).Steps, func(s Step, _ int) string { return asPrefix(s.Release) + s.Change + ". To do: " + s.Action + "." })
	for _, notice := range append(steps, r.Notices...) {
		invocation.Notifications = append(invocation.Notifications, resultAt(manifest.Position{}, "", Note, notice))
	}
	run.Invocations = []sarifInvocation{invocation}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}
