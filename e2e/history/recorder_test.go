package history

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// unreliableAPI serves pods, and lets a test decide when its watch delivers, breaks or expires.
type unreliableAPI struct {
	*WithT
	t        *testing.T
	recorder *Recorder
	auditLog string
	// events go to the watch; an empty one breaks it off.
	events chan string
	// resumedAt gets the version that each watch starts from.
	resumedAt chan string

	mu   sync.Mutex
	list string
	// past has the items at each revision that has not been compacted.
	past map[string]string
}

func pod(name string, version int) string {
	return fmt.Sprintf(`{"metadata":{"name":%q,"uid":%[1]q,"resourceVersion":"%d","managedFields":[{"manager":"m"}]},"future":true}`, name, version)
}

func record(t *testing.T) *unreliableAPI {
	t.Helper()
	return recordWith(t, Options{})
}

func recordWith(t *testing.T, options Options) *unreliableAPI {
	t.Helper()
	api := &unreliableAPI{WithT: NewWithT(t), t: t, auditLog: filepath.Join(t.TempDir(), "audit.log"), events: make(chan string), resumedAt: make(chan string, 8)}
	api.SetDefaultEventuallyTimeout(time.Minute)
	api.setList(10, pod("a", 5))
	api.Expect(os.WriteFile(api.auditLog, []byte("an earlier entry\nand half of"), 0o600)).To(Succeed())
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)

	kind := schema.GroupVersionKind{Version: "v1", Kind: "Pod"}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(kind, meta.RESTScopeNamespace)
	options.AuditLog = api.auditLog
	api.recorder = newRecorder(t.Context(), discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient(), mapper, options)
	t.Cleanup(func() { api.recorder.Stop() })
	api.Expect(api.recorder.Watch(t.Context(), kind)).To(Succeed())
	api.Expect(api.recorder.tailAuditLog(api.auditLog)).To(Succeed())
	api.audit(" another")
	return api
}

func (api *unreliableAPI) setList(version int, items string) {
	api.mu.Lock()
	defer api.mu.Unlock()
	api.list = fmt.Sprintf(`{"metadata":{"resourceVersion":"%d"},"items":[%s]}`, version, items)
}

func (api *unreliableAPI) audit(entry string) {
	file, err := os.OpenFile(api.auditLog, os.O_APPEND|os.O_WRONLY, 0)
	if err == nil {
		_, err = fmt.Fprintln(file, entry)
		file.Close()
	}
	if err != nil {
		api.t.Error(err)
	}
}

func (api *unreliableAPI) deliver(eventType, object string) {
	api.events <- fmt.Sprintf(`{"type":%q,"object":%s}`, eventType, object)
}

func (api *unreliableAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.Method == http.MethodDelete:
		api.audit(fmt.Sprintf(`{"verb":"delete","objectRef":{"resource":"configmaps","name":%q}}`, path.Base(r.URL.Path)))
		w.WriteHeader(http.StatusNotFound)
	case r.URL.Query().Has("watch"):
		api.resumedAt <- r.URL.Query().Get("resourceVersion")
		for http.NewResponseController(w).Flush() == nil {
			select {
			case event := <-api.events:
				if event == "" {
					return
				}
				fmt.Fprintln(w, event)
			case <-r.Context().Done():
				return
			}
		}
	case r.URL.Query().Get("resourceVersionMatch") == "Exact":
		api.mu.Lock()
		defer api.mu.Unlock()
		version := r.URL.Query().Get("resourceVersion")
		if items, kept := api.past[version]; kept {
			fmt.Fprintf(w, `{"metadata":{"resourceVersion":%q},"items":[%s]}`, version, items)
		} else {
			w.WriteHeader(http.StatusGone)
		}
	default:
		api.mu.Lock()
		defer api.mu.Unlock()
		fmt.Fprint(w, api.list)
	}
}

// caughtUp says whether Sync returns without more being delivered. Only "no" is certain on a slow machine.
func (api *unreliableAPI) caughtUp() bool {
	ctx, cancel := context.WithTimeout(api.t.Context(), 300*time.Millisecond)
	defer cancel()
	_, err := api.recorder.Sync(ctx)
	return err == nil
}

func (api *unreliableAPI) waitEnds() error {
	return api.recorder.Wait(api.t.Context(), func(*History) bool { return false })
}

func TestBrokenWatchResumesWhereItLeftOff(t *testing.T) {
	api := record(t)
	api.Eventually(api.resumedAt).Should(Receive(Equal("10")))
	api.deliver("MODIFIED", pod("a", 11))
	api.deliver("BOOKMARK", `{"metadata":{"resourceVersion":"15"}}`)
	api.events <- ""
	api.Eventually(api.resumedAt).Should(Receive(Equal("15")))
	api.deliver("MODIFIED", pod("a", 16))

	api.setList(20, pod("a", 16))
	api.Expect(api.recorder.Sync(t.Context())).To(HaveField("Version", uint64(21)))
	h := api.recorder.Stop()
	api.Expect(h.Records()).To(HaveExactElements(
		HaveField("Change.Version", uint64(5)), HaveField("Change.Version", uint64(11)), HaveField("Change.Version", uint64(16))))
	api.Expect(h.Latest(Ref{UID: "a"}).Object).To(MatchJSON(`{"metadata":{"name":"a","uid":"a","resourceVersion":"16"},"future":true}`))
}

func TestExpiredWatchIsAGap(t *testing.T) {
	api := record(t)
	api.deliver("ERROR", expired)
	api.Expect(api.waitEnds()).To(And(MatchError(ErrGap), MatchError(ContainSubstring("pods: the API server ended it with 410: too old"))))
	api.Expect(api.recorder.Sync(t.Context())).Error().To(MatchError(ErrGap))
}

func TestDamagedAuditLogIsAGap(t *testing.T) {
	for name, damage := range map[string]func(*unreliableAPI) error{
		"truncated": func(api *unreliableAPI) error { return os.Truncate(api.auditLog, 0) },
		"rotated":   func(api *unreliableAPI) error { return os.Rename(api.auditLog, api.auditLog+".1") },
		"garbled":   func(api *unreliableAPI) error { api.audit(`{"verb":`); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			api := record(t)
			api.Expect(damage(api)).To(Succeed())
			api.Expect(api.waitEnds()).To(MatchError(ErrGap))
		})
	}
}

func TestSyncWaitsForALateWatch(t *testing.T) {
	for name, test := range map[string]struct {
		list, audit string
		events      [][2]string
	}{
		"an update":  {list: pod("a", 11), events: [][2]string{{"MODIFIED", pod("a", 11)}}},
		"a deletion": {events: [][2]string{{"DELETED", pod("a", 11)}}},
		"an object that came and went": {
			list:   pod("a", 5),
			audit:  `{"verb":"create","objectRef":{"resource":"pods"},"responseObject":` + pod("b", 11) + `}`,
			events: [][2]string{{"ADDED", pod("b", 11)}, {"DELETED", pod("b", 12)}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			api := record(t)
			api.setList(20, test.list)
			if test.audit != "" {
				api.audit(test.audit)
			}
			for _, event := range test.events {
				api.Expect(api.caughtUp()).To(BeFalse())
				api.deliver(event[0], event[1])
			}
			api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())
		})
	}
}

func TestCloudsRequestsAreNotKarpenters(t *testing.T) {
	api := record(t)
	api.audit(`{"verb":"delete","user":{"username":"karpenter"},"userAgent":"plumbline-cloud","objectRef":{"resource":"nodes","name":"n"}}`)
	api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())
	api.Expect(api.recorder.Stop().Records()[0].Request.User).To(Equal(CloudUser))
}

func TestChangeJustAfterASyncWasNotDoneByIt(t *testing.T) {
	api := record(t)
	now, err := api.recorder.Sync(t.Context())
	api.Expect(err).NotTo(HaveOccurred())
	next := Record{Change: &Change{Version: 11}}
	api.Expect([]bool{next.After(now), next.DoneBy(now), next.DoneBy(next.Mark(""))}).To(Equal([]bool{true, false, true}))
}

func TestAuditEntryBecomesARequest(t *testing.T) {
	api := record(t)
	api.audit(`{"requestURI":"/api/v1/namespaces/n/pods/a/eviction?dryRun=All","verb":"create","user":{"username":"karpenter"},` +
		`"objectRef":{"resource":"pods","namespace":"n","name":"a","subresource":"eviction"},"responseStatus":{"code":429,"message":"no"},` +
		`"responseObject":{"kind":"Status","metadata":{},"status":"Failure"},` +
		`"requestReceivedTimestamp":"2026-01-01T00:00:01.000000Z","stageTimestamp":"2026-01-01T00:00:02.000000Z"}`)
	api.Expect(api.recorder.Sync(t.Context())).Error().NotTo(HaveOccurred())
	records := api.recorder.Stop().Records()
	api.Expect(records).To(HaveLen(3), "the pod, the call and the request, but not the probe")
	records = records[1:]
	api.Expect(records[0].Request.Answered.Sub(records[0].Time)).To(Equal(time.Second))
	records[0].Request.Answered = time.Time{}
	api.Expect(json.Marshal(records[0].Request)).To(MatchJSON(`{"user":"karpenter","verb":"create","subresource":"eviction","dryRun":true,
		"object":{"kind":"Pod","namespace":"n","name":"a"},"code":429,"message":"no","answered":"0001-01-01T00:00:00Z"}`))
}
