package cmd

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/plumbline/plumbline/e2e/internal/kube/manifest"
)

// sourceFlags name a user's manifests.
type sourceFlags struct{ paths, settings []string }

func (s *sourceFlags) declare(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&s.paths, "filename", "f", nil, "a file, a folder, or - for standard input; more `path`s may follow")
	flags.StringArrayVar(&s.settings, "set", nil, "`NAME=VALUE` for the placeholders ${NAME} and <<NAME>>; may be repeated")
}

// source takes the arguments as more paths, which is what a shell makes of -f *.yaml.
func (s *sourceFlags) source(more []string, stdin io.Reader) (source manifest.Source, err error) {
	source.Paths, source.Stdin = slices.Concat(s.paths, more), stdin
	source.Values, err = manifest.ParseValues(s.settings)
	if len(s.paths) == 0 || slices.Contains(source.Paths, "") {
		err = errors.Join(errors.New("give -f PATH: a file, a folder, or - for standard input"), err)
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
