package aws

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/history"
	"github.com/plumbline/plumbline/e2e/internal/provider"
	simulated "github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// revisionTag makes each change of the reservations a new query, as the provider keeps an answer for a minute.
const revisionTag = "plumbline.test/revision"

var reservationID = regexp.MustCompile(`^cr-[0-9a-z]+$`)

// account is the simulated AWS of one cluster.
type account struct {
	client *simulated.Client
	// steered is the cloud as Steer has made it, in so many revisions.
	steered  cloud.Config
	revision int
}

// ClientOf returns the client for a cloud that is the simulated AWS, and nil for any other.
func ClientOf(c provider.Cloud) *simulated.Client {
	if a, isAWS := c.(*account); isAWS {
		return a.client
	}
	return nil
}

func (a *account) Ping(ctx context.Context) error {
	_, err := a.client.Account(ctx)
	return err
}

func (a *account) Record(options *history.Options) { options.AWS = a.client }

func (a *account) UnimplementedCall(ctx context.Context) error {
	calls, err := a.client.Calls(ctx, 0)
	for _, call := range calls {
		if err := call.Unimplemented(); err != nil {
			return err
		}
	}
	return err
}

func (*account) NodeClassReady(ctx context.Context, api client.Client, name string) error {
	class := &awsv1.EC2NodeClass{}
	if err := api.Get(ctx, client.ObjectKey{Name: name}, class); err != nil {
		return err
	}
	ready := false
	for _, condition := range class.Status.Conditions {
		ready = ready || condition.Type == "Ready"
		if condition.Status != metav1.ConditionTrue {
			return fmt.Errorf("it has %s=%s: %s", condition.Type, condition.Status, condition.Message)
		}
	}
	if !ready {
		return errors.New("it has no condition Ready")
	}
	return nil
}

func (a *account) Steer(changes []cloud.Change) (provider.Steering, error) {
	before, config := a.steered, a.steered
	config.Reservations, config.Shortages = slices.Clone(before.Reservations), slices.Clone(before.Shortages)
	for _, change := range changes {
		change(&config)
	}
	if err := config.Annotate(&metav1.ObjectMeta{}); err != nil {
		return provider.Steering{}, fmt.Errorf("%w: %w", provider.ErrRefused, err)
	}
	restocked := slices.ContainsFunc(before.Shortages, func(shortage cloud.Shortage) bool { return !slices.Contains(config.Shortages, shortage) })
	ofReserved := slices.ContainsFunc(config.Shortages, func(shortage cloud.Shortage) bool { return shortage.CapacityType == karpv1.CapacityTypeReserved })
	foreignID := slices.ContainsFunc(config.Reservations, func(reservation cloud.Reservation) bool { return !reservationID.MatchString(reservation.ID) })
	drivers := config.DRADriver != "" || config.DriversAfterSeconds > 0 || config.VolumesPerCPU > 0
	if restocked || ofReserved || foreignID || drivers || config.Image != "" {
		return provider.Steering{}, provider.ErrUnsupported
	}
	a.steered, a.revision = config, a.revision+1

	tags := simulated.Tags{revisionTag: strconv.Itoa(a.revision)}
	steering := provider.Steering{Call: func(ctx context.Context) error {
		err := a.client.Steer(ctx, follow(config, tags))
		if errors.Is(err, simulated.ErrRefused) {
			return errors.Join(err, provider.ErrRefused)
		}
		return err
	}}
	if len(config.Reservations)+len(before.Reservations) > 0 {
		steering.Class, steering.Conditions = &awsv1.EC2NodeClass{}, []string{awsv1.ConditionTypeCapacityReservationsReady, "Ready"}
		steering.Edit = func(class client.Object) error {
			class.(*awsv1.EC2NodeClass).Spec.CapacityReservationSelectorTerms = []awsv1.CapacityReservationSelectorTerm{{Tags: tags}}
			return nil
		}
	}
	return steering, nil
}

func follow(config cloud.Config, tags simulated.Tags) simulated.Change {
	return func(a *simulated.Account) {
		a.Reservations, a.Shortages, a.NoDevicePlugin = nil, nil, config.NoDevicePlugin
		for _, r := range config.Reservations {
			a.Reservations = append(a.Reservations, simulated.Reservation{ID: r.ID, InstanceType: r.InstanceType, Zone: r.Zone, Count: r.Count, Tags: tags})
		}
		for _, shortage := range config.Shortages {
			a.Shortages = append(a.Shortages, simulated.Shortage(shortage))
		}
	}
}

func (a *account) Terminate(ctx context.Context, _ client.Client, claim *karpv1.NodeClaim) error {
	instances, err := a.client.Instances(ctx)
	if err != nil {
		return err
	}
	instance, found := lo.Find(instances, func(instance simulated.Instance) bool { return instance.ProviderID() == claim.Status.ProviderID })
	if !found {
		return provider.ErrUnknownInstance
	}
	return a.client.Terminate(ctx, instance.ID)
}

func (a *account) Reset(ctx context.Context) error {
	a.steered, a.revision = cloud.Config{}, 0
	return a.client.Reset(ctx)
}
