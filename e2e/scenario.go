package e2e

import (
	"context"
	"errors"
	"fmt"

	"github.com/onsi/ginkgo/v2"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/cluster"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	"github.com/plumbline/plumbline/e2e/internal/spec/attempt"
	"github.com/plumbline/plumbline/e2e/reconcile"
)

// Scenario is a spec's handle on its cluster. It owns the namespace, the recording and the clean-up.
//
// Its methods return no errors: they end the spec, as failed if Karpenter did the wrong thing,
// and as errored if the environment broke. Actions and waits return a [history.Mark] for that moment.
type Scenario struct {
	attempt *attempt.Attempt
}

// must ends the spec if there is an error. The error's type decides the verdict.
func (s *Scenario) must(err error) {
	ginkgo.GinkgoHelper()
	if errors.Is(err, reconcile.ErrUnaudited) {
		s.require(AuditLog)
	}
	if errors.Is(err, cluster.ErrNeedsDedicated) {
		ginkgo.Skip(err.Error())
	}
	if errors.Is(err, provider.ErrUnsupported) {
		s.require(KWOKProvider)
	}
	if errors.Is(err, provider.ErrRefused) {
		err = mistake(err.Error())
	}
	if err != nil {
		s.attempt.EndWith(err)
		ginkgo.Fail(err.Error())
	}
}

// now returns a mark for this moment.
func (s *Scenario) now(ctx context.Context, what string) history.Mark {
	ginkgo.GinkgoHelper()
	s.attempt.NoteSteps()
	mark, err := s.attempt.Recorder.Sync(ctx)
	s.must(err)
	mark.What = what
	return mark
}

func mistake(description string) error { return fmt.Errorf("%w: %s", reconcile.ErrMisuse, description) }
