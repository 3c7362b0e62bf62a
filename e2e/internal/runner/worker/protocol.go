package worker

import (
	"time"

	"github.com/plumbline/plumbline/e2e/internal/cluster/environment"
	"github.com/plumbline/plumbline/e2e/internal/explore"
	"github.com/plumbline/plumbline/e2e/internal/results"
)

// RoleVariable is set in the environment of a process that is to be a worker.
const RoleVariable = "PLUMBLINE_WORKER"

// The descriptors of a worker's two pipes, which carry JSON. It reads one [Plan] and then
// a [Job] at a time until the pipe closes, and answers each with [Message]s, the last of which has the result.
const (
	jobsFD     = 3
	messagesFD = 4
)

// HeartbeatInterval is how often a worker shows that its process runs.
const HeartbeatInterval = 5 * time.Second

// Plan is what all of a run's attempts share.
type Plan struct {
	Env *environment.Environment
	// Artifacts is the folder's absolute path.
	Artifacts string
	Keep      bool
	// Attempts is the most jobs that a worker can get.
	Attempts int
	// Timeout ends a spec.
	Timeout time.Duration
}

// Job asks for one attempt.
type Job struct {
	// Result identifies the attempt. The worker fills in the rest.
	Result results.Result
	Rerun  string
	// Case is run in place of a registered spec.
	Case *explore.Case `json:",omitempty"`
}

// Message reports on the current job.
type Message struct {
	// Heartbeat comes alone, and at any time.
	Heartbeat bool `json:",omitempty"`
	// Started says that the cluster is ready and the spec has begun.
	Started  bool            `json:",omitempty"`
	Progress string          `json:",omitempty"`
	Result   *results.Result `json:",omitempty"`
	// Coverage comes with a result if the run asks for it, and is the attempt's profile.
	Coverage string `json:",omitempty"`
	// Halt comes with a result, and says why no further spec may run.
	Halt string `json:",omitempty"`
}
