// Package fault changes what passes between Karpenter and the API server: a mutant makes a correct Karpenter misbehave, and an outage fails its writes.
package fault

import "net/http"

// Proxy has the faults of one cluster.
type Proxy struct {
	Mutant Mutant
	Outage Outage
}

// Wrap returns a transport that has them.
func (p *Proxy) Wrap(next http.RoundTripper) http.RoundTripper {
	return p.Outage.Wrap(p.Mutant.Wrap(next))
}
