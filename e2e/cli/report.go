package cli

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/plumbline/plumbline/e2e/internal/fault"
	"github.com/plumbline/plumbline/e2e/internal/report"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

func reportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "report DIR...",
		Short: "Rebuild the reports of artifacts folders",
		Long: "Report rebuilds summary.md, report.html and junit.xml in each folder from its results.json and histories, and prints their paths.\n\n" +
			"Exit codes: 0 all were written, whatever the results; 2 a folder cannot be used, or a history is damaged and is shown in part; " +
			"3 a report could not be written.",
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, dirs []string) error {
			code := exitHeld
			for _, dir := range dirs {
				code = max(code, rebuild(command, dir))
				if command.Context().Err() != nil {
					break
				}
			}
			if code == exitHeld {
				return nil
			}
			return &exitError{code: code}
		},
	}
}

// rebuild says what became of one folder, and returns its exit code.
func rebuild(command *cobra.Command, dir string) int {
	published, err := report.Rebuild(command.Context(), dir)
	complain := func(what string) { fmt.Fprintln(command.ErrOrStderr(), text.Printable("plumbline: "+dir+": "+what)) }
	for _, damage := range published.Damage {
		complain(damage)
	}
	for _, name := range published.Files {
		_, printErr := fmt.Fprintln(command.OutOrStdout(), filepath.Join(dir, name))
		err = errors.Join(err, printErr)
	}
	if err != nil {
		complain(err.Error())
	}
	switch {
	case err != nil && !fault.IsBadInput(err):
		return exitBroken
	case err != nil || len(published.Damage) > 0:
		return exitBadInput
	}
	return exitHeld
}
