package machines

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	claimsInterval = 100 * time.Millisecond
	claimPatience  = 10 * time.Second
)

// claims finds the NodeClaims of instances. All that wait share one listing, so a large launch costs no more than a small one.
type claims struct {
	cluster client.Reader

	mu           sync.Mutex
	listed       time.Time
	byProviderID map[string]string
}

// await returns the name of the claim that has the provider ID, or nothing if none gets it in time.
func (c *claims) await(ctx context.Context, providerID string) (name string) {
	_ = wait.PollUntilContextTimeout(ctx, claimsInterval/2, claimPatience, false, func(ctx context.Context) (bool, error) {
		name = c.find(ctx, providerID)
		return name != "", nil
	})
	return name
}

func (c *claims) find(ctx context.Context, providerID string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byProviderID[providerID] == "" && time.Since(c.listed) >= claimsInterval {
		var list karpv1.NodeClaimList
		if err := c.cluster.List(ctx, &list); err == nil {
			c.byProviderID = make(map[string]string, len(list.Items))
			for _, claim := range list.Items {
				c.byProviderID[claim.Status.ProviderID] = claim.Name
			}
		}
		c.listed = time.Now()
	}
	return c.byProviderID[providerID]
}
