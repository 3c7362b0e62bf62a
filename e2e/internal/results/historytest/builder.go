// Package historytest builds small histories for tests.
package historytest

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plumbline/plumbline/e2e/history"
)

// Builder appends to a history, one version and one Step at a time.
type Builder struct {
	History *history.History
	// Step is a second unless it is changed.
	Step    time.Duration
	version uint64
	elapsed time.Duration
}

// New returns a builder of an empty history.
func New() *Builder {
	return &Builder{History: history.New(time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)), Step: time.Second}
}

// Meta returns the metadata of an object at its first generation.
func Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, UID: types.UID(name + "-uid"), Generation: 1}
}

func (b *Builder) tick() time.Time {
	b.version++
	b.Wait(b.Step)
	return b.Now()
}

// Now returns the time of the last record, or the end of the last wait.
func (b *Builder) Now() time.Time { return b.History.Start.Add(b.elapsed) }

// Wait lets time pass.
func (b *Builder) Wait(d time.Duration) { b.elapsed += d }

// Add records something other than a change.
func (b *Builder) Add(record history.Record) {
	record.Time = b.tick()
	b.History.Append(record)
}

// Wrote records the request that wrote an object's latest version.
func (b *Builder) Wrote(user, verb string, object client.Object) {
	ref := history.RefOf(object)
	b.History.Append(history.Record{Time: b.Now(), Request: &history.Request{
		User: user, Verb: verb, Object: ref, Code: http.StatusOK, Version: b.History.Latest(ref).Version, Answered: b.Now(),
	}})
}

// Forged records that the spec wrote the status of an object's latest version.
func (b *Builder) Forged(object client.Object) {
	ref := history.RefOf(object)
	b.Add(history.Record{Forgery: &history.Forgery{Object: ref, Version: b.History.Latest(ref).Version}})
}

// Settle records that teardown has settled.
func (b *Builder) Settle() {
	b.Add(history.Record{Teardown: &history.Teardown{Settled: true, Version: b.version + 1}})
}

// Put records an object as it is now.
func (b *Builder) Put(object client.Object) history.Mark {
	if b.History.Latest(history.RefOf(object)) == nil {
		return b.change(watch.Added, object)
	}
	return b.change(watch.Modified, object)
}

// Remove records that an object is gone.
func (b *Builder) Remove(object client.Object) history.Mark { return b.change(watch.Deleted, object) }

func (b *Builder) change(eventType watch.EventType, object client.Object) history.Mark {
	now := b.tick()
	object.SetResourceVersion(strconv.FormatUint(b.version, 10))
	content := lo.Must(json.Marshal(object))
	change := lo.Must(history.NewChange(eventType, history.RefOf(object).Kind, content))
	record := history.Record{Time: now, Change: change}
	b.History.Append(record)
	return record.Mark("the change")
}

// Event records an event about an object.
func (b *Builder) Event(about client.Object, source, reason, message string) history.Mark {
	ref := history.RefOf(about)
	return b.Put(&corev1.Event{
		ObjectMeta:     Meta("event-" + strconv.FormatUint(b.version, 10)),
		InvolvedObject: corev1.ObjectReference{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, UID: ref.UID},
		Source:         corev1.EventSource{Component: source}, Reason: reason, Message: message,
	})
}

// Evict records a request to evict a pod. Like the audit log's, it does not name the pod's UID.
func (b *Builder) Evict(pod *corev1.Pod, user string, code int32) {
	now := b.tick()
	b.History.Append(history.Record{Time: now, Request: &history.Request{
		User: user, Verb: "create", Subresource: "eviction", Code: code, Answered: now,
		Object: history.Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name},
	}})
}
