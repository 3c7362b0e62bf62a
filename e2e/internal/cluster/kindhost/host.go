// Package kindhost readies this machine for kind: its Docker engine, its limits and the node image.
package kindhost

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
)

// What one cluster takes. Its kubelet and containerd never rest, so a core carries fewer than on local.
const (
	clustersPerCore   = 2
	memoryPerCluster  = 2 << 30
	inotifyPerCluster = 32
)

const (
	inotifyLimitFile = "/proc/sys/fs/inotify/max_user_instances"
	// InotifyRemedy says what to do when they run out.
	InotifyRemedy = "raise the limit with `sudo sysctl fs.inotify.max_user_instances=1024`, or run fewer clusters at a time"
)

// Host is the machine that the clusters run on.
type Host struct {
	docker.Engine
	// InotifyInstances is the kernel's limit, or 0 where containers run on another kernel.
	InotifyInstances int
}

// Inspect returns the host, or why it can run no cluster and what to do about it.
func Inspect(ctx context.Context) (Host, error) {
	engine, err := docker.Inspect(ctx)
	if err != nil {
		return Host{}, err
	}
	limit, _ := os.ReadFile(inotifyLimitFile) // only Linux has it
	host := Host{Engine: engine}
	host.InotifyInstances, _ = strconv.Atoi(strings.TrimSpace(string(limit)))
	return host, host.CheckRoomFor(1)
}

// Capacity is how many clusters the host runs well at a time.
func (h Host) Capacity() int {
	clusters := min(clustersPerCore*h.NCPU, int(h.MemTotal/memoryPerCluster))
	if h.InotifyInstances > 0 {
		clusters = min(clusters, h.InotifyInstances/inotifyPerCluster)
	}
	return max(clusters, 1)
}

// CheckRoomFor refuses a number of clusters that is bound to run into the kernel's limit.
func (h Host) CheckRoomFor(clusters int) error {
	if needed := clusters * inotifyPerCluster; h.InotifyInstances > 0 && h.InotifyInstances < needed {
		return fmt.Errorf("too few inotify instances: the limit is %d, and kind takes %d for each cluster, so %d for %d; %s",
			h.InotifyInstances, inotifyPerCluster, needed, clusters, InotifyRemedy)
	}
	return nil
}
