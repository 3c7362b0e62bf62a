package kube

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

var requests = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Intent reads a request as the API server would. For one that is about no resource, or malformed, Resource is empty.
func Intent(r *http.Request) request.RequestInfo {
	if info, err := requests.NewRequestInfo(r); err == nil {
		return *info
	}
	return request.RequestInfo{}
}

// Answer is what the API server would send for a status.
func Answer(r *http.Request, status metav1.Status) (*http.Response, error) {
	status.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	body, err := json.Marshal(status)
	return &http.Response{
		Request: r, StatusCode: int(status.Code), Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, err
}

// RoundTripFunc makes a transport of a function.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip calls it.
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// AuditLogMaxSize is a size in megabytes that no audit log reaches, since rotation would take the file away from the recorder.
// It is not 0, which up to Kubernetes 1.35 stands for 100.
const AuditLogMaxSize = "1000000"
