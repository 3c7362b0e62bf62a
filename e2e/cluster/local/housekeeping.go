package local

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/samber/lo"
)

// housekeepingGates have the API server size up and check each kind's cache, and look for its peers.
// A lone API server answers the same without them, and they are much of what it does while the clock skips.
var housekeepingGates = []string{"APIServerIdentity", "DetectCacheInconsistency", "SizeBasedListCostEstimate", "UnknownVersionInteroperabilityProxy"}

// withoutHousekeeping returns the flags that turn off those gates that an API server still offers. It would refuse any other.
func withoutHousekeeping(ctx context.Context, program string) ([]string, error) {
	help, err := exec.CommandContext(ctx, program, "--help").Output()
	if err != nil {
		return nil, fmt.Errorf("asking %s for its feature gates: %w", program, err)
	}
	return lo.FilterMap(housekeepingGates, func(gate string, _ int) (string, bool) {
		return "--feature-gates=" + gate + "=false", strings.Contains(string(help), ":"+gate+"=true|false")
	}), nil
}
