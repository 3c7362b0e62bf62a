package kind

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/plumbline/plumbline/e2e/internal/cluster/docker"
	"github.com/plumbline/plumbline/e2e/internal/cluster/health"
	"github.com/plumbline/plumbline/e2e/internal/process"
)

// containers follows the components' containers inside the node. It listens to containerd
// and not to the API server, which may be the one that died, and which a kubelet would bring back unseen.
type containers struct {
	node  string
	logs  *logs
	group *process.Group
	alive context.Context
	die   context.CancelCauseFunc

	mu sync.Mutex
	// ids holds the container of each component that should be running.
	ids map[string]string
	// exits holds the status of every container that has ended, tracked or not yet.
	exits map[string]uint32
}

func watchContainers(node, logsDir string) (*containers, error) {
	group, err := process.NewGroup()
	if err != nil {
		return nil, err
	}
	c := &containers{node: node, logs: newLogs(node, logsDir), group: group, ids: map[string]string{}, exits: map[string]uint32{}}
	c.alive, c.die = context.WithCancelCause(context.Background())
	events, writer, err := os.Pipe()
	if err != nil {
		group.Kill()
		return nil, err
	}
	defer writer.Close()
	cmd := exec.Command("docker", "exec", node, "ctr", "--namespace=k8s.io", "events")
	cmd.Stdout = writer
	listener, err := group.Start("ctr events", cmd, filepath.Join(logsDir, "..", "events.log"))
	if err != nil {
		group.Kill()
		events.Close()
		return nil, err
	}
	go func() {
		defer events.Close()
		readExits(events, c.noteExit)
		c.die(fmt.Errorf("the node %s, or its containerd, ended: %w", node, listener.ExitError()))
	}()
	return c, nil
}

// readExits reports the end of each container's main process among the lines of `ctr events`.
func readExits(events io.Reader, exited func(id string, status uint32)) {
	for lines := bufio.NewReader(events); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		var exit struct {
			Container string `json:"container_id"`
			Process   string `json:"id"`
			Status    uint32 `json:"exit_status"`
		}
		if _, event, found := strings.Cut(line, " /tasks/exit "); found && json.Unmarshal([]byte(event), &exit) == nil && exit.Process == exit.Container {
			exited(exit.Container, exit.Status)
		}
	}
}

func (c *containers) noteExit(id string, status uint32) {
	c.mu.Lock()
	c.exits[id] = status
	c.mu.Unlock()
	c.checkExits()
}

// checkExits ends the cluster's life if a tracked container has ended.
func (c *containers) checkExits() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for component, id := range c.ids {
		if status, ended := c.exits[id]; ended && c.alive.Err() == nil {
			c.die(c.causeOfDeath(component, int(status)))
		}
	}
}

func (c *containers) causeOfDeath(component string, status int) error {
	exit := fmt.Errorf("%s ended (exit status %d)%s", component, status, c.logs.endOf(component))
	return health.CauseOfDeath(component, status, c.logs.pathOf(component), exit)
}

// track follows the newest container of a pod as a component, unless that is tracked already. It fails if none has started.
func (c *containers) track(ctx context.Context, component, namespace, pod string) error {
	if c.tracks(component) {
		return nil
	}
	// The kubelet links each container's log as POD_NAMESPACE_CONTAINER-ID.log.
	listing, err := docker.Exec(ctx, c.node, "ls", "-t", containerLogsDir)
	if err != nil {
		return err
	}
	for name := range strings.FieldsSeq(string(listing)) {
		if strings.HasPrefix(name, pod+"_"+namespace+"_") {
			c.logs.follow(component, containerLogsDir+name)
			c.mu.Lock()
			c.ids[component] = strings.TrimSuffix(name[strings.LastIndex(name, "-")+1:], ".log")
			c.mu.Unlock()
			c.checkExits()
			return nil
		}
	}
	return fmt.Errorf("no container of the pod %s has started", pod)
}

func (c *containers) idOf(component string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ids[component]
}

func (c *containers) tracks(component string) bool { return c.idOf(component) != "" }

// freeze stops a component where it is, and takes the rest of its log, which goes with its pod.
func (c *containers) freeze(ctx context.Context, component string) error {
	if err := c.signal(ctx, c.idOf(component), "SIGSTOP"); err != nil {
		return err
	}
	return c.logs.finish(ctx, component)
}

// kill ends a component without ending the cluster's life.
func (c *containers) kill(ctx context.Context, component string) error {
	id := c.idOf(component)
	c.mu.Lock()
	delete(c.ids, component)
	c.mu.Unlock()
	return c.signal(ctx, id, "SIGKILL")
}

// release takes a component's log so far, and lets it end without ending the cluster's life.
func (c *containers) release(ctx context.Context, component string) error {
	c.mu.Lock()
	delete(c.ids, component)
	c.mu.Unlock()
	return c.logs.finish(ctx, component)
}

func (c *containers) signal(ctx context.Context, id, signal string) error {
	_, err := docker.Exec(ctx, c.node, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal="+signal, id)
	return err
}

func (c *containers) close() {
	c.die(fmt.Errorf("the node %s is no longer watched", c.node))
	c.group.Kill()
}
