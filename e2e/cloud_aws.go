package e2e

import (
	"context"
	"regexp"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/onsi/ginkgo/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/reconcile"
	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// revisionTag makes each change of the reservations a new query, as the provider keeps an answer for a minute.
const revisionTag = "plumbline.test/revision"

var ec2ReservationID = regexp.MustCompile(`^cr-[0-9a-z]+$`)

// steerAWS is [Scenario.Steer] on AWS. It skips a spec whose change the provider would not see at once, as the kwok provider does.
func (s *Scenario) steerAWS(ctx context.Context, changes []cloud.Change) history.Mark {
	ginkgo.GinkgoHelper()
	before, config := s.steered, s.steered
	config.Reservations, config.Shortages = slices.Clone(before.Reservations), slices.Clone(before.Shortages)
	for _, change := range changes {
		change(&config)
	}
	if err := config.Annotate(&metav1.ObjectMeta{}); err != nil {
		s.must(mistake(err.Error()))
	}
	restocked := slices.ContainsFunc(before.Shortages, func(shortage cloud.Shortage) bool { return !slices.Contains(config.Shortages, shortage) })
	ofReserved := slices.ContainsFunc(config.Shortages, func(shortage cloud.Shortage) bool { return shortage.CapacityType == karpv1.CapacityTypeReserved })
	foreignID := slices.ContainsFunc(config.Reservations, func(reservation cloud.Reservation) bool { return !ec2ReservationID.MatchString(reservation.ID) })
	if restocked || ofReserved || foreignID || config.Image != "" {
		s.require(KWOKProvider)
	}
	s.steered, s.revision = config, s.revision+1
	tags, account := aws.Tags{revisionTag: strconv.Itoa(s.revision)}, &AWS{s, s.attempt.AWS()}
	mark := account.Steer(ctx, func(a *aws.Account) {
		a.Reservations, a.Shortages, a.NoDevicePlugin = nil, nil, config.NoDevicePlugin
		for _, r := range config.Reservations {
			a.Reservations = append(a.Reservations, aws.Reservation{ID: r.ID, InstanceType: r.InstanceType, Zone: r.Zone, Count: r.Count, Tags: tags})
		}
		for _, shortage := range config.Shortages {
			a.Shortages = append(a.Shortages, aws.Shortage(shortage))
		}
	})
	if len(config.Reservations)+len(before.Reservations) > 0 {
		class := account.NodeClass()
		s.Update(ctx, class, func(class *awsv1.EC2NodeClass) {
			class.Spec.CapacityReservationSelectorTerms = []awsv1.CapacityReservationSelectorTerm{{Tags: tags}}
		})
		s.Await(ctx, class, reconcile.True(awsv1.ConditionTypeCapacityReservationsReady))
		s.Await(ctx, class, reconcile.True("Ready"))
	}
	mark.What = "the change in the cloud"
	return mark
}
