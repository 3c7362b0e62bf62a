package local

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

const loopback = "127.0.0.1"

// Ports come from below the range that Linux and macOS give to outgoing
// connections, one of which could otherwise take a port before its component binds it.
const (
	lowestPort  = 20000
	highestPort = 32000
	portTries   = 200
)

type port int

func (p port) String() string           { return strconv.Itoa(int(p)) }
func (p port) address() string          { return net.JoinHostPort(loopback, p.String()) }
func (p port) url(scheme string) string { return scheme + "://" + p.address() }

func (p port) accepts(ctx context.Context) error {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", p.address())
	if err != nil {
		return err
	}
	return connection.Close()
}

type ports struct {
	etcd, etcdHTTP, etcdPeer, apiServer, controllerManager, scheduler, kwok, metrics, health, simulator port
	// Holding a port's UDP twin claims it against every other plumbline on
	// the machine, whatever its user or cache, and the claim dies with us.
	claims []net.PacketConn
}

func claimPorts() (*ports, error) {
	p := &ports{}
	for _, slot := range []*port{&p.etcd, &p.etcdHTTP, &p.etcdPeer, &p.apiServer, &p.controllerManager, &p.scheduler, &p.kwok, &p.metrics, &p.health, &p.simulator} {
		var err error
		for range portTries {
			*slot = port(lowestPort + rand.IntN(highestPort-lowestPort))
			if err = p.claim(*slot); err == nil {
				break
			}
		}
		if err != nil {
			p.release()
			return nil, fmt.Errorf("no free port between %d and %d: %w", lowestPort, highestPort, err)
		}
	}
	return p, nil
}

func (p *ports) claim(candidate port) error {
	claim, err := net.ListenPacket("udp", candidate.address())
	if err != nil {
		return err
	}
	probe, err := net.Listen("tcp", candidate.address())
	if err != nil {
		claim.Close()
		return err
	}
	p.claims = append(p.claims, claim)
	return probe.Close()
}

func (p *ports) release() {
	if p == nil {
		return
	}
	for _, claim := range p.claims {
		claim.Close()
	}
}
