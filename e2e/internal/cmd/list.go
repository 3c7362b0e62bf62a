package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/cluster/fault"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
	"github.com/plumbline/plumbline/e2e/internal/provider/providers"
	"github.com/plumbline/plumbline/e2e/internal/release"
	"github.com/plumbline/plumbline/e2e/internal/spec/catalog"
)

func listCommand() *cobra.Command {
	var selection selectionFlags
	var provider, format string
	var mutants bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List specs",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			specs, err := selection.specs(provider)
			if err := errors.Join(oneOf("provider", provider, providers.Names()...), oneOf("format", format, "text", "json"), err); err != nil {
				return badInput(err)
			}
			if mutants {
				return brokenEnvironment(listMutants(command.OutOrStdout(), format))
			}
			if format == "json" {
				return brokenEnvironment(listAsJSON(command.OutOrStdout(), specs))
			}
			return brokenEnvironment(listAsText(command.OutOrStdout(), specs))
		},
	}
	selection.declare(command.Flags(), catalog.SuiteAll)
	selection.declareProfile(command.Flags())
	providerFlag(command.Flags(), &provider)
	command.Flags().StringVar(&format, "format", "text", "text or json")
	command.Flags().BoolVar(&mutants, "mutants", false, "list the seeded faults that --mutant takes, instead of specs")
	for _, selecting := range []string{"suite", "focus", "label-filter", "profile", "provider"} {
		command.MarkFlagsMutuallyExclusive("mutants", selecting)
	}
	return command
}

func listAsText(w io.Writer, specs []catalog.Spec) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, spec := range specs {
		suite := ""
		if spec.Smoke {
			suite = catalog.SuiteSmoke
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", spec.ID, suite, spec.Title)
	}
	return table.Flush()
}

func listAsJSON(w io.Writer, specs []catalog.Spec) error {
	type entry struct {
		ID          string                  `json:"id"`
		Title       string                  `json:"title"`
		Smoke       bool                    `json:"smoke"`
		Labels      []string                `json:"labels"`
		Needs       []capability.Capability `json:"needs,omitempty"`
		Releases    release.Set             `json:"releases,omitempty"`
		UpgradeFrom release.Set             `json:"upgradeFrom,omitempty"`
		Differences []catalog.Difference    `json:"differences,omitempty"`
		Gates       []release.Gate          `json:"gates,omitempty"`
		Settings    map[string]string       `json:"settings,omitempty"`
		KnownIssues []catalog.KnownIssue    `json:"knownIssues,omitempty"`
	}
	entries := make([]entry, len(specs))
	for i, spec := range specs {
		entries[i] = entry{spec.ID, spec.Title, spec.Smoke, spec.Labels(), spec.Needs, spec.Releases, spec.UpgradeFrom, spec.Differences, spec.Gates, spec.Settings, spec.KnownIssues}
	}
	return writeList(w, entries)
}

func listMutants(w io.Writer, format string) error {
	if format == "json" {
		return writeList(w, fault.Mutants())
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, m := range fault.Mutants() {
		fmt.Fprintf(table, "%s\t%s\t%s\n", m.Name, lo.Ternary(m.InProvider, "provider", ""), m.Fault)
	}
	return table.Flush()
}

func writeList[T any](w io.Writer, entries []T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(entries)
}
