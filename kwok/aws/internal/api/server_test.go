package api_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	pricingtypes "github.com/aws/aws-sdk-go-v2/service/pricing/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/api"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

const patience = 10 * time.Second

var known = sync.OnceValue(func() []catalogue.Type { return lo.Must(catalogue.Types(context.Background())) })

// types are those that every account is offered.
func types() []catalogue.Type {
	return lo.Filter(known(), func(t catalogue.Type, _ int) bool { return t.OnRequest == "" })
}

// machines notes what it is told. A test sets its hooks before the first launch.
type machines struct {
	onStart func(context.Context) error
	onEnd   func() error

	mu     sync.Mutex
	boots  []api.Boot
	events []string
}

func (m *machines) note(event string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.events = append(m.events, event)
}

func (m *machines) seen() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.events)
}

func (m *machines) Start(ctx context.Context, boot api.Boot) error {
	defer m.note("start")
	m.mu.Lock()
	m.boots = append(m.boots, boot)
	m.mu.Unlock()
	return m.onStart(ctx)
}

func (m *machines) End(context.Context, aws.Instance) error {
	defer m.note("end")
	return m.onEnd()
}

func (m *machines) Forget() { m.note("forget") }

// rig is a simulator with the SDK's clients of it.
type rig struct {
	*WithT
	ctx      context.Context
	config   sdk.Config
	ec2      *ec2.Client
	control  *aws.Client
	machines *machines
	log      *gbytes.Buffer
}

func newRig(t *testing.T) *rig {
	t.Helper()
	g := &rig{WithT: NewWithT(t), ctx: t.Context(), log: gbytes.NewBuffer(), machines: &machines{
		onStart: func(context.Context) error { return nil }, onEnd: func() error { return nil },
	}}
	g.SetDefaultEventuallyTimeout(patience)
	server := httptest.NewServer(api.New(known(), g.machines, g.log))
	t.Cleanup(server.Close)
	g.config = sdk.Config{
		Region: aws.Region, BaseEndpoint: &server.URL, HTTPClient: server.Client(),
		Credentials: credentials.NewStaticCredentialsProvider(aws.AccessKeyID, "simulated", ""),
	}
	g.ec2, g.control = ec2.NewFromConfig(g.config), &aws.Client{HTTP: server.Client(), URL: server.URL}
	return g
}

func (g *rig) steer(changes ...aws.Change) {
	g.ExpectWithOffset(1, g.control.Steer(g.ctx, changes...)).To(Succeed())
}

func (g *rig) calls() []aws.Call { return lo.Must(g.control.Calls(g.ctx, 0)) }

func (g *rig) lastCall() aws.Call { return lo.LastOrEmpty(g.calls()) }

func (g *rig) instances() []aws.Instance { return lo.Must(g.control.Instances(g.ctx)) }

func (g *rig) plant() string {
	return lo.Must(g.control.Plant(g.ctx, aws.Stray{Type: "m5.large", Zone: aws.ZoneA})).ID
}

// code is the error code of an SDK call.
func code[T any](_ T, err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	if err != nil {
		return err.Error()
	}
	return ""
}

func filter(name string, values ...string) ec2types.Filter {
	return ec2types.Filter{Name: &name, Values: values}
}

func TestWhatIsNotPlayedFailsByNameAndIsNotRetried(t *testing.T) {
	g := newRig(t)
	g.template("t", nil)
	fleet := func(change func(*ec2.CreateFleetInput)) string {
		in := fleetOf(1, "on-demand", "t", override("m5.large", aws.ZoneA))
		change(in)
		return code(g.ec2.CreateFleet(g.ctx, in))
	}
	stranger, elsewhere := g.config.Copy(), g.config.Copy()
	stranger.Credentials, elsewhere.Region = credentials.NewStaticCredentialsProvider("SOMEONE", "else", ""), "eu-west-1"
	for _, c := range []struct {
		names, code string
		call        func() string
	}{
		{"ec2:DescribeVpcs", "InvalidAction", func() string { return code(g.ec2.DescribeVpcs(g.ctx, &ec2.DescribeVpcsInput{DryRun: new(true)})) }},
		{"sts:GetCallerIdentity", "InvalidAction", func() string { return code(sts.NewFromConfig(g.config).GetCallerIdentity(g.ctx, nil)) }},
		{"iam:ListRoles", "InvalidAction", func() string { return code(iam.NewFromConfig(g.config).ListRoles(g.ctx, nil)) }},
		{"sqs:ListQueues", "UnknownOperationException", func() string { return code(sqs.NewFromConfig(g.config).ListQueues(g.ctx, nil)) }},
		{"eks:GET /clusters", "UnknownOperationException", func() string { return code(eks.NewFromConfig(g.config).ListClusters(g.ctx, nil)) }},
		{"access key", "AuthFailure", func() string { return code(ec2.NewFromConfig(stranger).DescribeSubnets(g.ctx, nil)) }},
		{"eu-west-1", "UnsupportedOperation", func() string { return code(ec2.NewFromConfig(elsewhere).DescribeSubnets(g.ctx, nil)) }},
		{"kernel-id", "UnsupportedOperation", func() string {
			return code(g.ec2.DescribeInstances(g.ctx, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{filter("kernel-id", "k")}}))
		}},
		{"RunInstances", "UnsupportedOperation", func() string {
			return code(g.ec2.RunInstances(g.ctx, &ec2.RunInstancesInput{MinCount: new(int32(1)), MaxCount: new(int32(1))}))
		}},
		{"maintain", "UnsupportedOperation", func() string { return fleet(func(in *ec2.CreateFleetInput) { in.Type = "maintain" }) }},
		{"Overrides.MaxPrice", "UnsupportedOperation", func() string {
			return fleet(func(in *ec2.CreateFleetInput) { in.LaunchTemplateConfigs[0].Overrides[0].MaxPrice = new("1") })
		}},
		{"amazon-linux-2/", "UnsupportedOperation", func() string {
			return code(g.parameter("/aws/service/eks/optimized-ami/1.32/amazon-linux-2/recommended/image_id"))
		}},
		{"licenseModel", "UnsupportedOperation", func() string {
			return code(pricing.NewFromConfig(g.config).GetProducts(g.ctx, &pricing.GetProductsInput{
				ServiceCode: new("AmazonEC2"), Filters: []pricingtypes.Filter{term("licenseModel", "none")},
			}))
		}},
		{"ReceiveRequestAttemptId", "UnsupportedOperation", func() string {
			return code(sqs.NewFromConfig(g.config).ReceiveMessage(g.ctx, &sqs.ReceiveMessageInput{QueueUrl: new("q"), ReceiveRequestAttemptId: new("1")}))
		}},
	} {
		before := len(g.calls())
		g.Expect(c.call()).To(Equal(c.code), c.names)
		g.Expect(g.calls()[before:]).To(ConsistOf(HaveField("Unsupported", ContainSubstring(c.names))))
	}
	g.Expect(g.instances()).To(BeEmpty())
	g.Expect(string(g.log.Contents())).NotTo(ContainSubstring("SOMEONE"))
}

func TestAsAProxyItServesOnlyItself(t *testing.T) {
	g := newRig(t)
	proxied := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(lo.Must(url.Parse(g.control.URL)))}}
	defer proxied.CloseIdleConnections()
	g.config.HTTPClient = proxied
	g.Expect(code(ec2.NewFromConfig(g.config).DescribeSubnets(g.ctx, nil))).To(BeEmpty())

	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the simulator dialled") }))
	defer other.Close()
	host := other.Listener.Addr().String()
	for _, target := range []string{"http://" + host + aws.ControlPath + "account", "https://" + host} {
		before := len(g.calls())
		if response, err := proxied.Get(target); err == nil {
			g.Expect(response.Body.Close()).To(Succeed())
			g.Expect(response.StatusCode).To(Equal(http.StatusForbidden))
		}
		g.Expect(g.calls()[before:]).To(ConsistOf(HaveField("Unsupported", ContainSubstring(host))))
	}
}

func TestDeniedActionsAndDryRuns(t *testing.T) {
	g := newRig(t)
	dry := fleetOf(1, "on-demand", "absent", ec2types.FleetLaunchTemplateOverridesRequest{})
	dry.DryRun = new(true)
	g.Expect(code(g.ec2.CreateFleet(g.ctx, dry))).To(Equal("DryRunOperation"))
	g.Expect(g.lastCall()).To(And(HaveField("DryRun", true), HaveField("Error", "DryRunOperation"), HaveField("Fleet", BeNil())))
	g.Expect(code(g.ec2.RunInstances(g.ctx, &ec2.RunInstancesInput{DryRun: new(true), MinCount: new(int32(1)), MaxCount: new(int32(1))}))).To(Equal("DryRunOperation"))

	g.steer(aws.Deny("CreateFleet", "ListInstanceProfiles", "GetParameter", "DescribeCluster"))
	g.Expect(code(g.ec2.CreateFleet(g.ctx, dry))).To(Equal("UnauthorizedOperation"))
	g.Expect(code(iam.NewFromConfig(g.config).ListInstanceProfiles(g.ctx, nil))).To(Equal("AccessDenied"))
	g.Expect(code(ssm.NewFromConfig(g.config).GetParameter(g.ctx, &ssm.GetParameterInput{Name: new("n")}))).To(Equal("AccessDeniedException"))
	g.Expect(code(eks.NewFromConfig(g.config).DescribeCluster(g.ctx, &eks.DescribeClusterInput{Name: new(aws.ClusterName)}))).To(Equal("AccessDeniedException"))
	g.Expect(g.calls()).To(And(HaveLen(6), HaveEach(HaveField("Unsupported", ""))))
}

func TestCallsAreInOrderAndEachHasALine(t *testing.T) {
	g := newRig(t)
	awaited := lo.Async(func() []aws.Call { return lo.Must(g.control.AwaitCalls(g.ctx, 19)) })
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() { _, _ = g.ec2.DescribeSubnets(g.ctx, nil) })
	}
	callers.Wait()
	g.Eventually(awaited).Should(Receive(HaveLen(1)))
	g.Expect(slices.IsSortedFunc(g.calls(), func(a, b aws.Call) int { return a.Time.Compare(b.Time) })).To(BeTrue())
	g.Expect(strings.Count(string(g.log.Contents()), "ec2:DescribeSubnets\n")).To(Equal(20))
	g.Expect(g.control.Calls(g.ctx, 50)).To(BeEmpty())
}

func TestNonsenseIsRefusedByItsField(t *testing.T) {
	g := newRig(t)
	reserve := func(r aws.Reservation) error { return g.control.Steer(g.ctx, aws.Reserve(r)) }
	plant := func(s aws.Stray) error { return lo.T2(g.control.Plant(g.ctx, s)).B }
	for says, err := range map[string]error{
		"Reservations[cr-A].ID":            reserve(aws.Reservation{ID: "cr-A", InstanceType: "m5.large", Zone: aws.ZoneA}),
		"Reservations[cr-a].InstanceType":  reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.vast", Zone: aws.ZoneA}),
		"does not offer m5.large":          reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: "test-zone-a"}),
		"Reservations[cr-a].Ends":          reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Block: true}),
		"Reservations[cr-a].Count":         reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Count: -1}),
		"Subnets[subnet-a].Zone":           g.control.Steer(g.ctx, aws.PutSubnet(aws.Subnet{ID: "subnet-a", Zone: "mars"})),
		"twice":                            g.control.Steer(g.ctx, func(a *aws.Account) { a.Subnets = append(a.Subnets, a.Subnets[0]) }),
		"Images[ami-a].Architecture":       g.control.Steer(g.ctx, aws.PublishImage(aws.Image{ID: "ami-a", Name: "a", Architecture: "amd64"})),
		"Shortages[0].CapacityType":        g.control.Steer(g.ctx, aws.RunOutOf(aws.Shortage{CapacityType: "reserved"})),
		"LatestAL2023":                     g.control.Steer(g.ctx, aws.ReleaseAL2023("tomorrow")),
		`Denied has "CreateFleets"`:        g.control.Steer(g.ctx, aws.Deny("CreateFleets")),
		"Reservations[cr-a].Interruptible": reserve(aws.Reservation{ID: "cr-a", InstanceType: "m5.large", Zone: aws.ZoneA, Open: true, Interruptible: true}),
		"DeprecatedAL2023":                 g.control.Steer(g.ctx, aws.DeprecateAL2023("old")),
		"PlacementGroups[pg-a].Name":       g.control.Steer(g.ctx, aws.AddPlacementGroup(aws.PlacementGroup{ID: "pg-a"})),
		"PlacementGroups[pg-a].Partitions": g.control.Steer(g.ctx, aws.AddPlacementGroup(aws.PlacementGroup{ID: "pg-a", Name: "a", Partitions: 8})),
		"Impairments[0].Kind":              g.control.Steer(g.ctx, aws.Impair(aws.Impairment{Kind: "rust"})),
		"Impairments[0].Since":             g.control.Steer(g.ctx, aws.Impair(aws.Impairment{Kind: aws.SystemCheckFailed})),
		"Impairments[0].Instance":          g.control.Steer(g.ctx, aws.Impair(aws.Impairment{Kind: aws.RetirementScheduled, Instance: "i-1"})),
		"ZonalShift.Expires":               g.control.Steer(g.ctx, aws.Shift(aws.ZonalShift{AwayFrom: aws.ZoneA})),
		"Stray.Type":                       plant(aws.Stray{Zone: aws.ZoneA}),
		"Stray.Age":                        plant(aws.Stray{Type: "m5.large", Zone: aws.ZoneA, Age: -1}),
		`no instance "i-1"`:                g.control.Terminate(g.ctx, "i-1"),
		"Notice.Instance":                  g.control.Notify(g.ctx, aws.Notice{Kind: aws.Stopping, Instance: "i-1"}),
		"Notice.Kind":                      g.control.Notify(g.ctx, aws.Notice{Kind: "rumor"}),
		"skip":                             lo.T2(g.control.Calls(g.ctx, -1)).B,
	} {
		g.Expect(err).To(And(MatchError(aws.ErrRefused), MatchError(ContainSubstring(says))))
	}
	g.Expect(g.control.Account(g.ctx)).To(Equal(aws.NewAccount()))
}

func TestResetOutlastsALaunchAndLeavesNothing(t *testing.T) {
	g := newRig(t)
	g.steer(aws.WithholdNodes(true))
	g.template("t", nil)
	started, release := make(chan struct{}), make(chan struct{})
	g.machines.onStart = func(context.Context) error {
		close(started)
		<-release
		return nil
	}
	launch := lo.Async(func() string {
		return code(g.ec2.CreateFleet(g.ctx, fleetOf(2, "on-demand", "t", override("m5.large", aws.ZoneA))))
	})
	<-started
	g.Expect(g.instances()).To(BeEmpty(), "others are answered meanwhile")

	// The wait for a call that never comes ends with the old account.
	waiting := lo.Async(func() error { return lo.T2(g.control.AwaitCalls(g.ctx, 100)).B })
	g.Consistently(waiting).ShouldNot(Receive())
	reset := lo.Async(func() error { return g.control.Reset(g.ctx) })
	g.Eventually(waiting).Should(Receive(Succeed()))
	g.Consistently(reset).ShouldNot(Receive())
	close(release)
	g.Eventually(reset).Should(Receive(Succeed()))
	g.Eventually(launch).Should(Receive(Equal("AccountReset")))

	g.Consistently(g.machines.seen).Should(Equal([]string{"start", "forget"}))
	g.Expect(g.calls()).To(BeEmpty())
	g.Expect(g.instances()).To(BeEmpty())
	g.Expect(g.control.Account(g.ctx)).To(Equal(aws.NewAccount()))
	g.Expect(g.ec2.DescribeLaunchTemplates(g.ctx, nil)).To(HaveField("LaunchTemplates", BeEmpty()))
}
