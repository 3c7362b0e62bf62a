package kind

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	kindexec "sigs.k8s.io/kind/pkg/exec"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/kindhost"
	"github.com/plumbline/plumbline/e2e/internal/text"
)

const (
	quotedLines = 15
	quotedWidth = 300
)

var (
	// wholeCommand is how kind names a command that failed, at a length that would push the cause out of a result's reason.
	wholeCommand = regexp.MustCompile(`command "(docker \w+) .*" failed with error`)
	errorLine    = regexp.MustCompile(`(?m)^(docker: |[Ee]rror).*$`)
)

// explain adds to a failed boot what the node has to say.
func (c *Cluster) explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	var output []byte
	if failure := kindexec.RunErrorForError(err); failure != nil {
		output = failure.Output
	}
	// Neither may be there to read.
	console, _ := docker.Run(ctx, "logs", "--tail=200", c.node)
	journal, _ := docker.Exec(ctx, c.node, "journalctl", "--no-pager", "--output=cat", "--lines=200")
	return bootFailure(err, string(output), string(console), string(journal))
}

func bootFailure(err error, output, console, journal string) error {
	summary := wholeCommand.ReplaceAllString(err.Error(), "$1")
	if complaint := errorLine.FindString(output); complaint != "" {
		summary += ": " + text.Line(complaint, quotedWidth)
	}
	err = errors.New(summary)
	if all := strings.ToLower(output + console + journal); strings.Contains(all, "too many open files") {
		err = fmt.Errorf("the node ran out of inotify instances; %s\n%w", kindhost.InotifyRemedy, err)
	}
	return fmt.Errorf("%w%s%s%s", err, quote("the command's output", output), quote("the node's console", console), quote("the node's journal", journal))
}

func quote(what, log string) string {
	if strings.TrimSpace(log) == "" {
		return ""
	}
	lines := strings.Split(strings.TrimSpace(log), "\n")
	quoted := "\nthe end of " + what + ":"
	for _, line := range lines[max(len(lines)-quotedLines, 0):] {
		quoted += "\n  " + text.Line(line, quotedWidth)
	}
	return quoted
}
