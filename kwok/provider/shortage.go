package provider

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// discoveredShortages remembers, for each NodeClass, the shortages that a launch has run into.
// Like a real provider's cache of them, it does not survive a restart.
type discoveredShortages struct {
	mu      sync.Mutex
	byClass map[types.UID][]cloud.Shortage
}

func (d *discoveredShortages) add(class types.UID, shortage cloud.Shortage) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byClass == nil {
		d.byClass = map[types.UID][]cloud.Shortage{}
	}
	if !slices.Contains(d.byClass[class], shortage) {
		d.byClass[class] = append(d.byClass[class], shortage)
	}
}

// among returns the discovered shortages that are still current, and forgets the others.
func (d *discoveredShortages) among(class types.UID, current []cloud.Shortage) []cloud.Shortage {
	d.mu.Lock()
	defer d.mu.Unlock()
	if known, ok := d.byClass[class]; ok {
		d.byClass[class] = slices.DeleteFunc(known, func(s cloud.Shortage) bool { return !slices.Contains(current, s) })
	}
	return slices.Clone(d.byClass[class])
}

func covers(shortage cloud.Shortage, it *cloudprovider.InstanceType, offering listing) bool {
	return shortage.Covers(it.Name, zoneOf(offering), capacityTypeOf(offering))
}
