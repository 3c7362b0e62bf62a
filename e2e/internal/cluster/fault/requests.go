package fault

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/plumbline/plumbline/e2e/internal/kube"
)

// hides empties the lists and watches whose label selector has this text.
func hides(selecting string) interceptor {
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		if (intent.Verb == "list" || intent.Verb == "watch") && strings.Contains(r.URL.Query().Get("labelSelector"), selecting) {
			setParameter(r, "labelSelector", "plumbline.test/no-object-has-this")
		}
		return next.RoundTrip(r)
	}
}

// patches edits the part of an object that each patch carries.
func patches[T any](edit func(*T)) interceptor {
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		if intent.Verb != "patch" {
			return next.RoundTrip(r)
		}
		body, err := takeBody(r)
		var change []byte
		if err == nil {
			change, err = changeOf(body, edit)
		}
		if err == nil {
			body, err = jsonpatch.MergeMergePatches(body, change)
		}
		if err != nil {
			return nil, err
		}
		return next.RoundTrip(withBody(r, body))
	}
}

// rewrites edits the whole body of each request with a verb. What came as protobuf goes on as JSON.
func rewrites[T any, P interface {
	*T
	runtime.Object
}](verb string, edit func(P)) interceptor {
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		if intent.Verb != verb {
			return next.RoundTrip(r)
		}
		object := P(new(T))
		body, err := takeBody(r)
		if err == nil {
			_, _, err = scheme.Codecs.UniversalDeserializer().Decode(body, nil, object)
		}
		if err == nil {
			edit(object)
			body, err = json.Marshal(object)
		}
		if err != nil {
			return nil, err
		}
		r.Header.Set("Content-Type", "application/json")
		return next.RoundTrip(withBody(r, body))
	}
}

// both passes a request through one interceptor and then the other.
func both(outer, inner interceptor) interceptor {
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		return outer(r, intent, kube.RoundTripFunc(func(r *http.Request) (*http.Response, error) { return inner(r, intent, next) }))
	}
}

// swallows makes dry runs of the matching writes, so that they seem to succeed.
func swallows(verb string, matches func(body []byte) bool) interceptor {
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		if intent.Verb != verb {
			return next.RoundTrip(r)
		}
		body, err := takeBody(r)
		if err != nil {
			return nil, err
		}
		if matches(body) {
			setParameter(r, "dryRun", metav1.DryRunAll)
			if verb == "delete" {
				// Its options would be taken from a body instead.
				body = nil
			}
		}
		return next.RoundTrip(withBody(r, body))
	}
}

func always([]byte) bool { return true }

func removesFinalizer(patch []byte) bool {
	var sent struct {
		Metadata struct{ Finalizers json.RawMessage }
	}
	return json.Unmarshal(patch, &sent) == nil && sent.Metadata.Finalizers != nil && !bytes.Contains(sent.Metadata.Finalizers, []byte(karpv1.TerminationFinalizer))
}

func createsTwice(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
	if intent.Verb != "create" {
		return next.RoundTrip(r)
	}
	body, err := takeBody(r)
	if err != nil {
		return nil, err
	}
	first, err := next.RoundTrip(withBody(r, body))
	if err != nil {
		return nil, err
	}
	first.Body.Close()
	return next.RoundTrip(withBody(r, body))
}

func deletesInsteadOfEvicting(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
	if intent.Subresource != "eviction" {
		return next.RoundTrip(r)
	}
	if _, err := takeBody(r); err != nil {
		return nil, err
	}
	r.Method, r.URL.Path = http.MethodDelete, path.Dir(r.URL.Path)
	answer, err := next.RoundTrip(withBody(r, nil))
	if err != nil || answer.StatusCode >= http.StatusMultipleChoices {
		return answer, err
	}
	answer.Body.Close()
	return kube.Answer(r, metav1.Status{Status: metav1.StatusSuccess, Code: http.StatusCreated})
}

func setParameter(r *http.Request, name, value string) {
	query := r.URL.Query()
	query.Set(name, value)
	r.URL.RawQuery = query.Encode()
}

func takeBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	defer r.Body.Close()
	return io.ReadAll(r.Body)
}

func withBody(r *http.Request, body []byte) *http.Request {
	r = r.Clone(r.Context())
	r.Body, r.ContentLength = nil, int64(len(body))
	r.Header.Del("Content-Length")
	if len(body) > 0 {
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return r
}
