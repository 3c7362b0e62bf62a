package api

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/plumbline/plumbline/kwok/aws"
	"github.com/plumbline/plumbline/kwok/aws/internal/catalogue"
)

const maxRequestBytes = 32 << 20

// Server implements EC2, IAM, SSM, EKS, Pricing, SQS and ARC zonal shift, and is steered below [aws.ControlPath]. It never dials.
type Server struct {
	control *http.ServeMux

	// mu is held throughout a reset, so that a request begins either before or after it.
	mu    sync.Mutex
	world *world
}

// New returns a server with an [aws.NewAccount]. It writes a line to out for each call.
func New(types []catalogue.Type, machines Machines, out io.Writer) *Server {
	types = slices.SortedFunc(slices.Values(types), func(a, b catalogue.Type) int { return strings.Compare(a.Name, b.Name) })
	s := &Server{world: newWorld(types, machines, log.New(out, "", 0))}
	s.control = s.controls()
	return s
}

func (s *Server) current() *world {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.world
}

func (s *Server) reset() {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.world
	old.end()
	s.world = newWorld(old.known, old.machines, old.log)
}

// request is one call while it is being answered.
type request struct {
	ctx  context.Context
	id   string
	path string
	body []byte
	// form is the body, in the protocols that send one.
	form form
	call aws.Call
}

func (s *Server) ServeHTTP(out http.ResponseWriter, in *http.Request) {
	if !forAnotherHost(in) && strings.HasPrefix(in.URL.Path, aws.ControlPath) {
		s.control.ServeHTTP(out, in)
		return
	}
	w := s.current()
	r, dialect, refusal := read(out, in)
	body, refusal := w.answer(r, dialect, refusal)

	out.Header().Set("Content-Type", dialect.contentType())
	out.Header().Set("X-Amzn-Requestid", r.id)
	if refusal != nil {
		out.Header().Set("X-Amzn-Errortype", refusal.code)
		out.WriteHeader(refusal.status)
		body = dialect.render(refusal, r.id)
	}
	_, _ = out.Write(body)
}

// answer acts and records in one hold of the lock, so that the log has the calls in the order of their effects.
func (w *world) answer(r *request, dialect protocol, refusal *fault) ([]byte, *fault) {
	w.lock()
	defer w.mu.Unlock()
	var body []byte
	if refusal == nil {
		body, refusal = w.dispatch(r, dialect)
	}
	if refusal != nil {
		r.call.Error = refusal.code
		if refusal.unsupported {
			r.call.Unsupported = refusal.message
		}
	}
	w.record(r.call)
	return body, refusal
}

var credentialScope = regexp.MustCompile(`Credential=([^/]*)/[^/]*/([^/]*)/([^/]*)/aws4_request`)

// read finds out what a request calls, and refuses it if it is not meant for this account.
func read(out http.ResponseWriter, in *http.Request) (*request, protocol, *fault) {
	r := &request{ctx: in.Context(), id: uuid.NewString(), path: in.URL.Path}
	var key, region string
	r.call.Service = "http"
	if scope := credentialScope.FindStringSubmatch(in.Header.Get("Authorization")); scope != nil {
		key, region, r.call.Service = scope[1], scope[2], scope[3]
	}
	var err error
	if in.Method != http.MethodConnect {
		r.body, err = io.ReadAll(http.MaxBytesReader(out, in.Body, maxRequestBytes))
	}
	dialect := restJSON
	switch target := in.Header.Get("X-Amz-Target"); {
	case target != "":
		dialect, r.call.Action = awsJSON, target[strings.LastIndex(target, ".")+1:]
	case strings.HasPrefix(in.Header.Get("Content-Type"), "application/x-www-form-urlencoded"):
		dialect = awsQuery
		if r.call.Service == "ec2" {
			dialect = ec2Query
		}
		values, malformed := url.ParseQuery(string(r.body))
		if err == nil && malformed != nil {
			return r, dialect, unsupported("a malformed form: %v", malformed)
		}
		r.form = form{values: values}
		r.call.Action, r.call.DryRun = r.form.get("Action"), r.form.get("DryRun") == "true"
	case r.call.Service == "eks" && in.Method == http.MethodGet && clusterPath.MatchString(r.path):
		r.call.Action = "DescribeCluster"
	case r.call.Service == "arc-zonal-shift" && in.Method == http.MethodGet && strings.HasPrefix(r.path, managedResourcePath):
		r.call.Action = "GetManagedResource"
	default:
		r.call.Action = strings.TrimSpace(in.Method + " " + r.path)
	}

	switch {
	case forAnotherHost(in):
		return r, dialect, unsupported("a request for another host, %s", in.URL.Host).as(http.StatusForbidden, dialect.denied())
	case key == "":
		return r, dialect, unsupported("a request that is not signed").as(http.StatusForbidden, "MissingAuthenticationToken")
	case key != aws.AccessKeyID:
		// The key may be a real one, and the log is published.
		return r, dialect, unsupported("an access key other than %s", aws.AccessKeyID).as(http.StatusForbidden, dialect.unknownKey())
	case region != aws.Region:
		return r, dialect, unsupported("the region %s", region)
	case err != nil:
		// A controller that is killed leaves half a request, which is no gap in the simulator.
		return r, dialect, refuse("IncompleteBody", "The request could not be read: %v", err)
	}
	return r, dialect, nil
}

// forAnotherHost says whether the server is being used as a proxy to anything but itself.
func forAnotherHost(in *http.Request) bool {
	if in.Method == http.MethodConnect {
		return true
	}
	local, known := in.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return in.URL.Host != "" && (!known || in.URL.Host != local.String())
}

func (w *world) dispatch(r *request, dialect protocol) ([]byte, *fault) {
	action, known := actions[r.call.Name()]
	switch {
	case !known:
		return nil, unsupported("the action %s", r.call.Name()).as(http.StatusBadRequest, dialect.unknownAction())
	case w.over():
		return nil, wasReset()
	case slices.Contains(w.account.Denied, r.call.Action):
		reason := fmt.Sprintf("User: %s is not authorized to perform: %s because no identity-based policy allows the %[2]s action", arn("iam", "role/karpenter"), r.call.Name())
		return nil, &fault{status: http.StatusForbidden, code: dialect.denied(), message: reason}
	case r.call.DryRun && dialect == ec2Query:
		return nil, &fault{status: http.StatusPreconditionFailed, code: "DryRunOperation", message: "Request would have succeeded, but DryRun flag is set."}
	}
	if name := r.form.beyond(action.parameters); name != "" {
		return nil, unsupported("the parameter %s of %s", name, r.call.Name())
	}
	if token := r.form.get("ClientToken"); token != "" {
		return w.once(r, r.call.Name()+" "+token, action)
	}
	return action.serve(w, r)
}

// outcome is the answer to a request with a client token. Its other fields are set once done is closed.
type outcome struct {
	done    chan struct{}
	body    []byte
	refusal *fault
}

// once gives a repeated request the first one's answer, even if that is still to come. A refused request leaves its token unused.
func (w *world) once(r *request, token string, action action) ([]byte, *fault) {
	if first, repeated := w.outcomes[token]; repeated {
		w.unlocked(func() { <-first.done })
		return first.body, first.refusal
	}
	first := &outcome{done: make(chan struct{})}
	defer close(first.done)
	w.outcomes[token] = first
	if first.body, first.refusal = action.serve(w, r); first.refusal != nil {
		delete(w.outcomes, token)
	}
	return first.body, first.refusal
}
