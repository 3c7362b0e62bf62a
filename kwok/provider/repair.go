//go:build !no_repair

package provider

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/plumbline/plumbline/kwok/cloud"
)

// RepairPolicies returns the stock policies or those in [cloud.RepairPoliciesSetting], with no toleration beyond [cloud.RepairTolerationSetting] if that is set.
func (p *CloudProvider) RepairPolicies() []cloudprovider.RepairPolicy {
	policies := p.CloudProvider.RepairPolicies()
	if given := os.Getenv(cloud.RepairPoliciesSetting); given != "" {
		policies = nil
		if err := json.Unmarshal([]byte(given), &policies); err != nil {
			panic(fmt.Errorf("%w: %s: %w", cloud.ErrMisconfigured, cloud.RepairPoliciesSetting, err))
		}
	}
	setting := os.Getenv(cloud.RepairTolerationSetting)
	if setting == "" {
		return policies
	}
	longest, err := time.ParseDuration(setting)
	if err != nil || longest < 0 {
		// The interface has no error, and Karpenter asks as it starts.
		panic(fmt.Errorf("%w: %s is %q, which is no duration such as 5s", cloud.ErrMisconfigured, cloud.RepairTolerationSetting, setting))
	}
	for i := range policies {
		policies[i].TolerationDuration = min(policies[i].TolerationDuration, longest)
	}
	return policies
}
