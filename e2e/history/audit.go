package history

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plumbline/plumbline/e2e/internal/process/clock"
	"github.com/plumbline/plumbline/kwok/cloud"
)

const auditPollInterval = 25 * time.Millisecond

//go:embed audit-policy.yaml
var auditPolicy []byte

// AuditPolicy returns the audit policy file that a recorded API server must run with.
func AuditPolicy() []byte { return slices.Clone(auditPolicy) }

// auditEvent is the part of audit.k8s.io/v1's Event that a history keeps.
type auditEvent struct {
	Stage                    string
	RequestURI               string
	Verb                     string
	UserAgent                string
	User                     authenticationv1.UserInfo
	ObjectRef                struct{ APIGroup, APIVersion, Resource, Subresource, Namespace, Name string }
	Annotations              map[string]string
	ResponseStatus           metav1.Status
	RequestObject            json.RawMessage
	ResponseObject           metav1.PartialObjectMetadata
	RequestReceivedTimestamp metav1.MicroTime
	StageTimestamp           metav1.MicroTime
}

// tailAuditLog records the entries that are written from now on.
func (r *Recorder) tailAuditLog(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return fmt.Errorf("opening the audit log: %w", err)
	}
	// Start at the last byte: what precedes the first newline is then either nothing or the rest of a half-written entry.
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size > 0 {
		_, err = file.Seek(-1, io.SeekEnd)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("opening the audit log: %w", err), file.Close())
	}
	r.run("the audit log", func(ctx context.Context) error {
		defer file.Close()
		lines := bufio.NewReader(growingFile{ctx, file, r.Clock()})
		for skip := size > 0; ; skip = false {
			line, err := lines.ReadBytes('\n')
			if err == nil && !skip {
				err = r.addAuditEntry(line)
			}
			if err != nil {
				return err
			}
		}
	})
	return nil
}

func (r *Recorder) addAuditEntry(line []byte) error {
	var event auditEvent
	if err := json.Unmarshal(line, &event); err != nil {
		return fmt.Errorf("reading an entry: %w", err)
	}
	if event.Stage == "RequestReceived" {
		return nil
	}
	r.noteCall(event)
	target := event.ObjectRef
	// Heartbeats say nothing, and events are watched.
	if slices.Contains([]string{"get", "list", "watch"}, event.Verb) || event.Stage == "ResponseStarted" || target.Resource == "leases" || target.Resource == "events" {
		return nil
	}
	_, query, _ := strings.Cut(event.RequestURI, "?")
	parameters, _ := url.ParseQuery(query) // what does not parse was not honoured either
	request := &Request{
		User: event.user(), Verb: event.Verb, Subresource: target.Subresource, DryRun: parameters.Has("dryRun"),
		Object: Ref{Kind: target.Resource, Namespace: target.Namespace, Name: target.Name},
		Code:   event.ResponseStatus.Code, Message: event.ResponseStatus.Message, Answered: event.StageTimestamp.Time,
	}
	if event.Verb == "delete" {
		var options metav1.DeleteOptions
		_ = json.Unmarshal(event.RequestObject, &options) // a DELETE need not have a body
		request.GracePeriodSeconds = options.GracePeriodSeconds
	}
	if response := event.ResponseObject; response.UID != "" && !request.DryRun {
		request.Object.Name, request.Object.UID = response.Name, response.UID
		request.Version, _ = strconv.ParseUint(response.ResourceVersion, 10, 64) // none is 0
	}
	r.update(func() {
		if _, probe := r.probes[target.Name]; probe {
			r.probes[target.Name] = true
			return
		}
		if f := r.watches[schema.GroupResource{Group: target.APIGroup, Resource: target.Resource}]; f != nil {
			request.Object.Kind = f.kind
			if request.Verb == "create" && request.Subresource == "" {
				f.created = max(f.created, request.Version)
			}
		}
		r.observe(Record{Time: event.RequestReceivedTimestamp.Time, Request: request})
	})
	return nil
}

// user goes by the agent: in a pod, Karpenter has a service account of any name.
func (e auditEvent) user() string {
	switch {
	case e.UserAgent == cloud.UserAgent:
		return CloudUser
	case strings.HasPrefix(e.UserAgent, KarpenterUser+"/"):
		return KarpenterUser
	}
	return e.User.Username
}

func (r *Recorder) noteCall(event auditEvent) {
	target := event.ObjectRef
	call := Call{
		ByKarpenter: event.user() == KarpenterUser, Verb: event.Verb, API: path.Join(target.APIGroup, target.APIVersion, target.Resource, target.Subresource),
		Open: event.Stage == "ResponseStarted", Deprecated: event.Annotations["k8s.io/deprecated"] == "true", RemovedIn: event.Annotations["k8s.io/removed-release"],
	}
	if target.Resource != "" && (call.ByKarpenter || call.Deprecated) && !r.calls[call] {
		r.calls[call] = true
		r.Add(Record{Time: event.RequestReceivedTimestamp.Time, Call: &call})
	}
}

// growingFile reads a file that is still being written: at its end, it waits for more.
type growingFile struct {
	ctx   context.Context
	file  *os.File
	clock *clock.Clock
}

func (g growingFile) Read(p []byte) (int, error) {
	for {
		logged := g.clock.Logged()
		if n, err := g.file.Read(p); !errors.Is(err, io.EOF) {
			return n, err
		}
		position, seekErr := g.file.Seek(0, io.SeekCurrent)
		opened, openedErr := g.file.Stat()
		named, namedErr := os.Stat(g.file.Name())
		if err := errors.Join(seekErr, openedErr, namedErr); err != nil {
			return 0, err
		}
		if opened.Size() < position || !os.SameFile(opened, named) {
			return 0, errors.New("it was truncated or rotated")
		}
		select {
		case <-g.ctx.Done():
			return 0, g.ctx.Err()
		case <-logged:
		case <-time.After(auditPollInterval):
		}
	}
}
