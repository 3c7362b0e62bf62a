// Package history records everything that happens in a cluster while a spec runs, and stores it in a file.
// Nothing is sampled: a history holds every version of every watched object, and every write request.
package history

import (
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"
	"weak"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/plumbline/plumbline/kwok/aws"
)

// The names under which requests are recorded. The simulated cloud runs inside
// Karpenter's process and shares its credentials, but what it does is not Karpenter's doing.
const (
	KarpenterUser = "karpenter"
	CloudUser     = "cloud"
)

// Record is one entry of a history. One of its fields besides Time is set.
type Record struct {
	// Time is when a request reached the API server, or when anything else reached the recorder.
	Time    time.Time `json:"time"`
	Change  *Change   `json:"change,omitempty"`
	Request *Request  `json:"request,omitempty"`
	// Call is the first use of an API by Karpenter, or of a deprecated one by anyone else.
	Call *Call `json:"call,omitempty"`
	// AWS is a call that the controller made to the simulated AWS.
	AWS *aws.Call `json:"aws,omitempty"`
	// Metrics is a scrape of Karpenter, or the part of one that a spec read, in Prometheus's text format.
	Metrics string `json:"metrics,omitempty"`
	// Scrape is the part of a scrape that the invariants judge, taken after the spec's end.
	Scrape string `json:"scrape,omitempty"`
	// Panic is a line of Karpenter's log about a panic that it recovered from. Its time is when the log was read.
	Panic string `json:"panic,omitempty"`
	// Fault says that plumbline has begun to disturb Karpenter's requests.
	Fault *Fault `json:"fault,omitempty"`
	// Waiver says that the spec breaks a rule on purpose.
	Waiver *Waiver `json:"waiver,omitempty"`
	// Measurement is a figure that the spec took.
	Measurement *Measurement `json:"measurement,omitempty"`
	// Step is what the spec said it was doing.
	Step string `json:"step,omitempty"`
	// Controller says that the spec is about to start Karpenter, or has stopped it.
	Controller *Controller `json:"controller,omitempty"`
	// Forgery is a status that the spec wrote in its owner's place, as it does to backdate a condition.
	Forgery *Forgery `json:"forgery,omitempty"`
	// Teardown says that the removal of the spec's objects has begun, or has settled.
	Teardown *Teardown `json:"teardown,omitempty"`
}

// Controller is the state of Karpenter's process. Before the first such record it runs with its defaults.
type Controller struct {
	Running bool `json:"running"`
	// Settings are the environment variables that replace its defaults.
	Settings map[string]string `json:"settings,omitempty"`
	// Release is set by an upgrade or a rollback: the release that runs from then on, if it has a number.
	Release string `json:"release,omitempty"`
}

// Fault is a time in which Karpenter's writes fail, or one of its watches is held back.
type Fault struct {
	Until time.Time `json:"until"`
	// Stale says that Karpenter's caches may fall behind by that long.
	Stale bool `json:"stale,omitempty"`
}

// Measurement is a figure that no spec judges, and that is for comparing two runs.
type Measurement struct {
	// Name has the unit, as in "CPU seconds".
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	// Noise is the share by which it may differ between two runs of one release on one machine.
	Noise float64 `json:"noise,omitempty"`
}

// Waiver names an invariant's rule that a history need not keep.
type Waiver struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Forgery names the version of an object that the spec wrote.
type Forgery struct {
	Object  Ref    `json:"object"`
	Version uint64 `json:"version"`
}

// Teardown is a stage in the removal of a spec's objects, in which Karpenter runs and only the spec's own finalizers are removed.
type Teardown struct {
	// Settled says that all has gone, or that the wait for it has ended.
	Settled bool `json:"settled"`
	// Version is the first resourceVersion after the stage was reached. The history has every change before it.
	Version uint64 `json:"version"`
}

// Ref names an object. The UID tells apart objects that had the same name.
type Ref struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid,omitempty"`
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Mark is a point in a history, for asking what came after it.
type Mark struct {
	// Version is the first resourceVersion that counts as after the mark.
	Version uint64
	// Time places requests that wrote nothing, and so have no version.
	Time time.Time
	// What describes the mark, to complete "after ...".
	What string

	// between says that the mark is a moment before Version was written, rather than that write itself.
	between bool
}

// Before reports whether the mark is earlier than another: by their versions if both have one, and otherwise by their times.
func (m Mark) Before(other Mark) bool {
	if m.Version != 0 && other.Version != 0 {
		return m.Version < other.Version || m.Version == other.Version && m.between && !other.between
	}
	return m.Time.Before(other.Time)
}

// Mark returns the point at which the record happened.
func (r Record) Mark(what string) Mark {
	return Mark{Version: r.version(), Time: r.Time, What: what}
}

// After reports whether the record happened at the mark or later. Watches arrive in no common
// order, but one etcd numbers all changes, so versions decide wherever both sides have one.
func (r Record) After(mark Mark) bool {
	if r.version() != 0 && mark.Version != 0 {
		return r.version() >= mark.Version
	}
	// A request that was under way at the mark may have been decided after it.
	return !r.Time.Before(mark.Time) || r.Request != nil && !r.Request.Answered.Before(mark.Time)
}

// DoneBy reports whether the record had happened by the mark, or is the marked one itself.
func (r Record) DoneBy(mark Mark) bool {
	return !r.After(mark) || !mark.between && mark.Version != 0 && r.version() == mark.Version
}

func (r Record) version() uint64 {
	switch {
	case r.Change != nil && !r.Change.Apart:
		return r.Change.Version
	case r.Request != nil:
		return r.Request.Version
	}
	return 0
}

// Request is a write request from the audit log, whether or not it succeeded.
type Request struct {
	User        string `json:"user"`
	Verb        string `json:"verb"`
	Object      Ref    `json:"object"`
	Subresource string `json:"subresource,omitempty"`
	DryRun      bool   `json:"dryRun,omitempty"`
	Code        int32  `json:"code"`
	Message     string `json:"message,omitempty"`
	// GracePeriodSeconds is what a DELETE asked for, if it did.
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds,omitempty"`
	// Version is the resourceVersion of the object in the response, if there was one.
	Version uint64 `json:"version,omitempty"`
	// Answered is when the response was complete.
	Answered time.Time `json:"answered"`
}

// Call is a kind of request, reads included.
type Call struct {
	ByKarpenter bool   `json:"byKarpenter"`
	Verb        string `json:"verb"`
	// API is the group, version and resource, as in policy/v1/poddisruptionbudgets or v1/pods/eviction.
	API string `json:"api"`
	// Open says that a watch has begun. The API server tells whether it is deprecated only once it ends, which is a second Call.
	Open       bool `json:"open,omitempty"`
	Deprecated bool `json:"deprecated,omitempty"`
	// RemovedIn is the Kubernetes release that is to drop a deprecated API, if one is planned.
	RemovedIn string `json:"removedIn,omitempty"`
}

// Change is one version of an object. The last one, of type Deleted, says that it is gone from the API.
type Change struct {
	Type    watch.EventType `json:"type"`
	Ref     Ref             `json:"ref"`
	Version uint64          `json:"version"`
	// Apart says that the version is from another etcd than those of other kinds, so that only its time places the change among them.
	Apart bool `json:"apart,omitempty"`
	// About is the UID of the object that an Event is about.
	About types.UID `json:"about,omitempty"`
	// Object is what the API server sent, less its managedFields, so it has fields that plumbline's types may lack.
	// It is nil in a recording with [Options.Packed], where only [Change.JSON] gives it.
	Object json.RawMessage `json:"object"`

	packed   *packed
	decoding sync.Mutex
	common   *Common
}

// Common is what all kinds have in common. A kind that reports no observedGeneration has 0 there.
type Common struct {
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		Conditions         []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// NewChange reads an object as the API server sends it.
func NewChange(eventType watch.EventType, kind string, object []byte) (*Change, error) {
	var head struct {
		Common
		InvolvedObject struct {
			UID types.UID `json:"uid"`
		} `json:"involvedObject"`
	}
	if err := json.Unmarshal(object, &head); err != nil {
		return nil, fmt.Errorf("reading a %s: %w", kind, err)
	}
	version, err := strconv.ParseUint(head.ResourceVersion, 10, 64)
	if err == nil && len(head.ManagedFields) > 0 {
		object, err = withoutManagedFields(object)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", kind, head.Name, err)
	}
	return &Change{
		Type:    eventType,
		Ref:     Ref{Kind: kind, Namespace: head.Namespace, Name: head.Name, UID: head.UID},
		Version: version,
		About:   head.InvolvedObject.UID,
		Object:  object,
	}, nil
}

// withoutManagedFields halves an object's size. The audit log says better who wrote what.
func withoutManagedFields(object []byte) (_ []byte, err error) {
	var fields, metadata map[string]json.RawMessage
	if err := json.Unmarshal(object, &fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(fields["metadata"], &metadata); err != nil {
		return nil, err
	}
	delete(metadata, "managedFields")
	if fields["metadata"], err = json.Marshal(metadata); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

// Gone reports whether the change removed the object from the API.
func (c *Change) Gone() bool { return c.Type == watch.Deleted }

// Common returns the object's metadata and conditions, which the caller must not modify.
func (c *Change) Common() *Common {
	c.decoding.Lock()
	defer c.decoding.Unlock()
	common := c.common
	if c.packed != nil {
		common = c.packed.common.Value()
	}
	if common != nil {
		return common
	}
	common = &Common{}
	_ = json.Unmarshal(c.JSON(), common) // NewChange and Read have both checked that this decodes
	if c.packed != nil {
		c.packed.common = weak.Make(common)
	} else {
		c.common = common
	}
	return common
}
