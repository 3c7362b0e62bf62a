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
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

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
	ObjectRef                struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	ResponseStatus           metav1.Status
	ResponseObject           metav1.PartialObjectMetadata
	RequestReceivedTimestamp metav1.MicroTime
	StageTimestamp           metav1.MicroTime
}

// tailAuditLog records the entries that are written from now on.
func (r *Recorder) tailAuditLog(path string) error {
	file, err := os.Open(path)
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
		lines := bufio.NewReader(growingFile{ctx, file})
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
	// Someone else's audit policy may log more than ours.
	if slices.Contains([]string{"RequestReceived", "ResponseStarted"}, event.Stage) || slices.Contains([]string{"get", "list", "watch"}, event.Verb) {
		return nil
	}
	target := event.ObjectRef
	_, query, _ := strings.Cut(event.RequestURI, "?")
	parameters, _ := url.ParseQuery(query) // what does not parse was not honoured either
	request := &Request{
		User: event.User.Username, Verb: event.Verb, Subresource: target.Subresource, DryRun: parameters.Has("dryRun"),
		Object: Ref{Kind: target.Resource, Namespace: target.Namespace, Name: target.Name},
		Code:   event.ResponseStatus.Code, Message: event.ResponseStatus.Message, Answered: event.StageTimestamp.Time,
	}
	// In a pod, Karpenter goes by a service account of any name.
	switch {
	case event.UserAgent == cloud.UserAgent:
		request.User = CloudUser
	case strings.HasPrefix(event.UserAgent, KarpenterUser+"/"):
		request.User = KarpenterUser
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
		if f := r.feeds[schema.GroupResource{Group: target.APIGroup, Resource: target.Resource}]; f != nil {
			request.Object.Kind = f.kind
			if request.Verb == "create" && request.Subresource == "" {
				f.created = max(f.created, request.Version)
			}
		}
		r.observe(Record{Time: event.RequestReceivedTimestamp.Time, Request: request})
	})
	return nil
}

// growingFile reads a file that is still being written: at its end, it waits for more.
type growingFile struct {
	ctx  context.Context
	file *os.File
}

func (g growingFile) Read(p []byte) (int, error) {
	for {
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
		case <-time.After(auditPollInterval):
		}
	}
}
