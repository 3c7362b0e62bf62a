package cmd

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
	"github.com/plumbline/plumbline/e2e/internal/kube/repository"
)

// sourceFlags name a user's manifests.
type sourceFlags struct{ paths, settings, exclude []string }

var errNoSource = errors.New("give -f PATH: a file, a folder, or - for standard input")

func (s *sourceFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&s.paths, "filename", "f", nil, "a file, a folder, or - for standard input; more `path`s may follow")
	flags.StringArrayVar(&s.settings, "set", nil, "`NAME=VALUE` for the placeholders ${NAME} and <<NAME>>; may be repeated")
	flags.StringArrayVar(&s.exclude, "exclude", nil, "a `pattern` of files and folders to pass over, as in a .gitignore; may be repeated")
}

// source takes the arguments as more paths, which is what a shell makes of -f *.yaml.
func (s *sourceFlags) source(more []string, stdin io.Reader) (source repository.Source, err error) {
	source.Paths, source.Stdin = slices.Concat(s.paths, more), stdin
	// A pattern may begin here, or in a folder that is read.
	for _, dir := range append([]string{"."}, lo.Ternary(len(s.exclude) > 0, source.Paths, nil)...) {
		source.Exclude = append(source.Exclude, repository.Patterns{Dir: dir, Lines: s.exclude})
	}
	if source.Values, err = manifest.ParseValues(s.settings); err == nil && (len(s.paths) == 0 || slices.Contains(source.Paths, "")) {
		err = errNoSource
	}
	return source, err
}

// untilInterrupted does not wait for work that reads manifests, which may be blocked on a terminal or a pipe.
func untilInterrupted[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work()
		done <- outcome{value, err}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		return none, errors.New("interrupted")
	}
}
