// Package machines runs the simulated AWS's instances in a cluster: their ledger entries, their kubelets and the cloud controller manager.
package machines

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/api"
	"github.com/plumbline/plumbline/kwok/cloud"
)

// Machines implements [api.Machines]. It is safe for concurrent use.
type Machines struct {
	cluster client.Client
	claims  *claims

	mu   sync.Mutex
	byID map[string]*machine
}

// New makes no request, so the cluster need not be up yet.
func New(config *rest.Config) (*Machines, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS, config.WarningHandler = cloud.UserAgent, -1, rest.NoWarnings{}
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return nil, fmt.Errorf("making a client of the cluster: %w", err)
	}
	return &Machines{
		cluster: cluster,
		claims:  &claims{cluster: cluster},
		byID:    map[string]*machine{},
	}, nil
}

// Start enters the instance in the ledger. Its Node follows in the background.
func (ms *Machines) Start(_ context.Context, boot api.Boot) error {
	instance := boot.Instance
	p, err := planFor(boot)
	if err != nil {
		return err
	}
	m := newMachine(ms.cluster, p, instance.Template.Name == "")
	ms.mu.Lock()
	ms.byID[instance.ID] = m
	ms.mu.Unlock()
	if err := m.launch(); err != nil {
		return fmt.Errorf("entering %s in the ledger: %w", instance.ID, err)
	}
	if !boot.NoNode {
		go m.boot(ms.claims, boot.Time)
	}
	return nil
}

// End takes the instance out of the ledger, and sees to a Node that Karpenter has not adopted.
func (ms *Machines) End(_ context.Context, instance aws.Instance) error {
	ms.mu.Lock()
	m := ms.byID[instance.ID]
	ms.mu.Unlock()
	if m == nil {
		return nil
	}
	if err := m.end(); err != nil {
		return fmt.Errorf("taking %s out of the cluster: %w", instance.ID, err)
	}
	return nil
}

// Forget returns once nothing more will be written for the instances so far.
func (ms *Machines) Forget() {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.byID {
		m.forget()
	}
	clear(ms.byID)
}
