// Package api is the simulated AWS as its clients meet it: the wire protocols, and the account behind them.
package api

import (
	"context"
	"time"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

// Boot is how an instance is to start.
type Boot struct {
	Instance aws.Instance
	Type     catalogue.Type
	// NoNode, NoDevicePlugin and Time are the account's at the launch.
	NoNode, NoDevicePlugin bool
	Time                   time.Duration
}

// Machines stands for what instances do in the cluster.
type Machines interface {
	// Start is called before the launch is answered. An error means that the simulator cannot run this instance.
	Start(ctx context.Context, boot Boot) error
	// End is called before anyone can see that the instance is terminated.
	End(ctx context.Context, instance aws.Instance) error
	// Forget stops all work on the instances so far.
	Forget()
}
