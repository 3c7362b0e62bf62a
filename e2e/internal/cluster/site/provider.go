package site

import (
	"context"
	"io"

	"github.com/plumbline/plumbline/e2e/internal/build"
	"github.com/plumbline/plumbline/e2e/internal/provider/capability"
)

// surveyProvider notes what the other provider would offer, and which core the AWS provider embeds.
func (s *Site) surveyProvider(ctx context.Context, progress io.Writer) (err error) {
	if s.Existing != nil {
		return nil
	}
	if s.Lacks == nil {
		s.Lacks = capability.Lacks{}
	}
	if !s.OnAWS() {
		s.Lacks[capability.SimulatedAWS] = "only --provider aws has it"
		return nil
	}
	s.Lacks[capability.KWOKProvider] = "the spec rests on its node class, labels, prices or policies, which AWS does not have"
	order := s.order()
	if s.Core, err = build.CoreOf(ctx, order.Karpenter, progress); err == nil && s.UpgradeFrom.Karpenter != "" {
		s.OlderCore, err = build.CoreOf(ctx, s.older(order).Karpenter, progress)
	}
	return err
}

func (s *Site) order() build.Order {
	if s.Kind != nil {
		return s.Kind.Order
	}
	return s.Local.Order
}
