// Package fault changes what passes between Karpenter and the API server. A mutant makes a correct Karpenter misbehave,
// an outage fails its writes, a hold makes its caches stale, and a tripwire cuts it off after one write.
package fault

import "net/http"

// Proxy has the faults of one cluster.
type Proxy struct {
	Mutant   Mutant
	Outage   Outage
	Holds    Holds
	Tripwire Tripwire
}

// Wrap returns a transport that has them.
func (p *Proxy) Wrap(next http.RoundTripper) http.RoundTripper {
	return p.Tripwire.Wrap(p.Holds.Wrap(p.Outage.Wrap(p.Mutant.Wrap(next))))
}
