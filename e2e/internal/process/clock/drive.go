package clock

import (
	"context"
	"io"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/samber/lo"
)

// A timer fires up to one step late. Steps are short after a write, and grow to a share of the quiet time since.
const (
	shortestStep = 100 * time.Millisecond
	longestStep  = 5 * time.Second
	stepsPerRest = 64
	// longestStride is for the depth of a long rest. Two of them fit into the 50 s for which a Node may miss its heartbeat.
	longestStride = 20 * time.Second
	// coarseness is how much longer the steps of a coarse clock are, up to the same limits.
	coarseness = 5
	// restGrowth is how much faster steps grow during [Clock.Rest]. For half a minute they stay below the invariants' lag.
	restGrowth = 4
	// shortestTick is the step of a clock that keeps pace with work.
	shortestTick = 20 * time.Millisecond
)

// The driver looks often just after a skip, which seldom leads to much work, and less often from then on.
const (
	shortestNap = 200 * time.Microsecond
	longestNap  = 8 * time.Millisecond
)

// Cluster is what a clock is driven by.
type Cluster struct {
	// PIDs returns the processes that follow the clock.
	PIDs func() []int
	// AuditLog is a path. Its writes shorten the steps.
	AuditLog string
	// Trouble, if it is set, hears of a process that holds the clock up because it is stopped or has ended.
	Trouble func(error)
}

type driver struct {
	*Clock
	Cluster
	watcher *watcher
	audit   *os.File
	// written is when the audit log last showed a write.
	written time.Time
	// owed is the time that has passed and is not on the clock yet.
	owed time.Duration
}

// Drive moves the clock on until the function that it returns is called.
//
// Work takes the CPU time that it uses, so neither waiting for a core nor a freeze takes any. While the cluster and this process
// have no work, time is skipped towards the next deadline of [Clock.WithTimeout], or passes at the machine's pace if there is none.
func (c *Clock) Drive(cluster Cluster) (stop func(), _ error) {
	audit, err := os.OpenFile(cluster.AuditLog, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	d := &driver{Clock: c, Cluster: cluster, audit: audit, written: c.Now()}
	if _, err = audit.Seek(0, io.SeekEnd); err == nil {
		d.watcher, err = newWatcher()
	}
	if err != nil {
		audit.Close()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer audit.Close()
		defer d.watcher.close()
		for nap := shortestNap; ctx.Err() == nil; {
			nap = d.turn(nap)
		}
	}()
	return func() {
		cancel()
		<-done
	}, nil
}

// turn looks at the cluster once, and returns how long the next look is to take.
func (d *driver) turn(nap time.Duration) time.Duration {
	began := time.Now()
	worked, idle, err := d.watcher.look(d.PIDs(), nap)
	if err != nil && d.Trouble != nil {
		d.Trouble(err)
	}
	idle = idle && !d.readAuditLog()
	left, expired := d.expire()
	idle = idle && !expired
	switch took := time.Since(began); {
	case idle && left > 0:
		quiet := d.Since(d.written)
		if d.resting.Load() {
			quiet *= restGrowth
		}
		d.skip(step(quiet, left, d.coarse.Load()))
		d.owed = 0
		d.expire()
		return shortestNap
	case err != nil || d.released():
		// What the others do while one is frozen does not count.
		d.owed = 0
	case idle:
		d.owed += min(took, 2*longestNap)
	default:
		d.owed += min(took, worked)
	}
	if d.owed >= shortestTick {
		d.readAuditLog()
		d.skip(d.owed)
		d.owed = 0
	}
	if expired {
		return shortestNap
	}
	return min(nap+nap/2, longestNap)
}

// step is how far to skip after so long a quiet, with so long to go until a deadline.
func step(quiet, left time.Duration, coarse bool) time.Duration {
	scaled := func(d time.Duration) time.Duration { return lo.Ternary(coarse, coarseness*d, d) }
	stride := min(scaled(min(quiet, left)/(2*stepsPerRest)), longestStride)
	return min(left, max(scaled(shortestStep), min(scaled(quiet/stepsPerRest), longestStep), stride))
}

// auditedWrite finds each write, and what it is to. Only the length of a step depends on it.
var auditedWrite = regexp.MustCompile(`"verb":"(?:create|update|patch|delete)[^\n]*?"resource":"(\w+)"`)

// isNews leaves out what is repeated at rest, the renewal of tokens included.
func isNews(write [][]byte) bool {
	return !slices.Contains([]string{"events", "leases", "serviceaccounts"}, string(write[1]))
}

// readAuditLog reports whether the log has grown, which gives its readers work.
func (d *driver) readAuditLog() bool {
	fresh, _ := io.ReadAll(d.audit) // the recorder reports a log that cannot be read
	if len(fresh) == 0 {
		return false
	}
	if slices.ContainsFunc(auditedWrite.FindAllSubmatch(fresh, -1), isNews) {
		d.written = d.Now()
	}
	d.announceLogged()
	return true
}
