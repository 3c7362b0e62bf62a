package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	resumeInterval = 100 * time.Millisecond
	resumeTimeout  = 30 * time.Second
	// upgradeResumeTimeout allows for a restart of the control plane.
	upgradeResumeTimeout = 5 * time.Minute
	// watchSeconds is a year. By default the server ends a watch within an hour, and one of Events, which gets no bookmarks, may then be too old to resume.
	watchSeconds = "31536000"
)

// kindWatch is the state of one kind's watch.
type kindWatch struct {
	kind string
	path string
	// reached is the version up to which the watch has delivered everything.
	reached uint64
	// synced is a version up to which a snapshot and the audit log have shown that nothing is left to deliver.
	synced uint64
	// created is the newest version that the audit log shows a create to have written.
	created uint64
	// apart says that the kind's versions come from another etcd.
	apart bool
	// secret says that only the kind's identity and status are kept.
	secret bool
	// packer is nil unless the recording is packed.
	packer *packer
}

func (r *Recorder) record(f *kindWatch, change *Change) Record {
	change.Apart = f.apart
	if f.secret {
		change.Object = identityAndStatus(change.Object)
	}
	if f.packer != nil {
		f.packer.pack(change)
	}
	return Record{Time: r.Clock().Now(), Change: change}
}

func identityAndStatus(object []byte) []byte {
	var kept struct {
		metav1.PartialObjectMetadata
		Status json.RawMessage `json:"status,omitempty"`
	}
	// NewChange has decoded the same.
	_ = json.Unmarshal(object, &kept)
	kept.Annotations = nil
	object, _ = json.Marshal(kept)
	return object
}

// Watch adds a kind to the recording, unless it is there already. Secrets are never recorded.
func (r *Recorder) Watch(ctx context.Context, kind schema.GroupVersionKind) error {
	mapping, err := r.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return fmt.Errorf("watching %s: %w", kind.Kind, err)
	}
	resource := mapping.Resource
	r.mu.Lock()
	known := r.watches[resource.GroupResource()] != nil
	r.mu.Unlock()
	if known || resource.GroupResource() == (schema.GroupResource{Resource: "secrets"}) {
		return nil
	}

	f := &kindWatch{kind: kind.Kind, path: path.Join("/apis", resource.Group, resource.Version, resource.Resource)}
	f.secret = r.options.SecretNodeClass && kind == r.options.NodeClass
	f.apart = r.options.EventsApart && kind.Kind == "Event"
	if r.options.Packed {
		f.packer = &packer{}
	}
	if resource.Group == "" {
		f.path = path.Join("/api", resource.Version, resource.Resource)
	}
	existing, reached, err := r.listAt(ctx, f, 0)
	f.reached = reached
	if err != nil {
		return fmt.Errorf("listing %s: %w", resource.Resource, err)
	}
	r.update(func() {
		r.watches[resource.GroupResource()] = f
		for _, change := range existing {
			r.observe(r.record(f, change))
		}
	})
	r.run("the watch of "+resource.Resource, func(ctx context.Context) error { return r.follow(ctx, f) })
	return nil
}

// Watches reports whether a kind is being recorded.
func (r *Recorder) Watches(kind string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.watches {
		if f.kind == kind {
			return true
		}
	}
	return false
}

// listAt returns a kind's objects at a version or, given 0, now. It also returns the list's version.
func (r *Recorder) listAt(ctx context.Context, f *kindWatch, version uint64) ([]*Change, uint64, error) {
	request := r.api.Get().AbsPath(f.path).SetHeader("Accept", "application/json")
	if version != 0 {
		request.Param("resourceVersion", formatVersion(version)).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	}
	body, err := request.DoRaw(ctx)
	if err != nil {
		return nil, 0, err
	}
	var list struct {
		metav1.ListMeta `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, 0, err
	}
	changes := make([]*Change, len(list.Items))
	for i, item := range list.Items {
		if changes[i], err = NewChange(watch.Added, f.kind, item); err != nil {
			return nil, 0, err
		}
	}
	version, err = strconv.ParseUint(list.ResourceVersion, 10, 64)
	return changes, version, err
}

// follow resumes a broken watch where it left off. It never lists again, as an informer would: that hides a gap.
func (r *Recorder) follow(ctx context.Context, f *kindWatch) error {
	connected, timeout := time.Now(), resumeTimeout
	if r.options.Upgraded {
		timeout = upgradeResumeTimeout
	}
	for {
		stream, err := r.api.Get().AbsPath(f.path).SetHeader("Accept", "application/json").
			Param("watch", "true").Param("allowWatchBookmarks", "true").Param("timeoutSeconds", watchSeconds).
			Param("resourceVersion", formatVersion(f.reached)).Stream(ctx)
		lost := isExpired(err)
		if err == nil {
			err = r.consume(json.NewDecoder(stream), f)
			stream.Close()
			lost, connected = err != nil, time.Now()
		}
		if lost && r.options.Upgraded {
			// An API server that is shutting down ends watches too. The watch then resumes where the backfill had got to.
			err = r.backfill(ctx, f)
			lost = isExpired(err) || errors.Is(err, errTooFar)
		}
		if lost || err != nil && time.Since(connected) > timeout {
			return err
		}
		if err := r.Clock().Sleep(ctx, resumeInterval); err != nil {
			return err
		}
	}
}

func isExpired(err error) bool { return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) }

// consume returns nil when the stream breaks off, and an error when something has been lost.
func (r *Recorder) consume(stream *json.Decoder, f *kindWatch) error {
	for {
		var event metav1.WatchEvent
		if stream.Decode(&event) != nil {
			return nil //nolint:nilerr // the watch resumes before the event that broke off
		}
		if watch.EventType(event.Type) == watch.Error {
			var status metav1.Status
			_ = json.Unmarshal(event.Object.Raw, &status) // it is an error with or without its text
			return fmt.Errorf("the API server ended it with %d: %s", status.Code, status.Message)
		}
		change, err := NewChange(watch.EventType(event.Type), f.kind, event.Object.Raw)
		if err != nil {
			return err
		}
		r.update(func() {
			f.reached = change.Version
			if change.Type != watch.Bookmark {
				r.observe(r.record(f, change))
			}
		})
	}
}
