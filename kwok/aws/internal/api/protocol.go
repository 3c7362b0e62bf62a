package api

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/plumbline/plumbline/kwok/aws"
)

// fault is an error as AWS gives it. None is of a kind that an SDK retries.
type fault struct {
	status        int
	code, message string
	// unsupported says that the simulator is at fault, and not the request.
	unsupported bool
}

func refuse(code, format string, args ...any) *fault {
	return &fault{status: http.StatusBadRequest, code: code, message: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) *fault {
	f := refuse("UnsupportedOperation", "the simulator does not implement "+format, args...)
	f.unsupported = true
	return f
}

func wasReset() *fault {
	return refuse("AccountReset", "The account was reset while the request was under way.")
}

func (f *fault) as(status int, code string) *fault {
	f.status, f.code = status, code
	return f
}

// protocol is one of AWS's ways to put a call on the wire.
type protocol int

const (
	ec2Query protocol = iota
	awsQuery
	awsJSON
	restJSON
)

func (p protocol) contentType() string {
	return [...]string{"text/xml;charset=UTF-8", "text/xml", "application/x-amz-json-1.1", "application/json"}[p]
}

func (p protocol) denied() string {
	return [...]string{"UnauthorizedOperation", "AccessDenied", "AccessDeniedException", "AccessDeniedException"}[p]
}

func (p protocol) unknownKey() string {
	return [...]string{"AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException", "UnrecognizedClientException"}[p]
}

func (p protocol) unknownAction() string {
	return [...]string{"InvalidAction", "InvalidAction", "UnknownOperationException", "UnknownOperationException"}[p]
}

func (p protocol) render(f *fault, requestID string) []byte {
	type detail struct{ Code, Message string }
	if p == ec2Query {
		return encodeXML("Response", struct {
			Error     detail `xml:"Errors>Error"`
			RequestID string
		}{detail{f.code, f.message}, requestID})
	}
	if p == awsQuery {
		return encodeXML("ErrorResponse", struct {
			Error     detail
			RequestID string `xml:"RequestId"`
		}{detail{f.code, f.message}, requestID})
	}
	return encodeJSON(struct {
		Type    string `json:"__type"`
		Message string `json:"message"`
	}{f.code, f.message})
}

// The encoders fail only on a type that cannot be encoded, whatever its value.

func encodeJSON[T any](value T) []byte { return lo.Must(json.Marshal(value)) }

func encodeXML[T any](root string, value T) []byte {
	var out bytes.Buffer
	lo.Must0(xml.NewEncoder(&out).EncodeElement(value, element(root)))
	return out.Bytes()
}

func element(name string) xml.StartElement { return xml.StartElement{Name: xml.Name{Local: name}} }

func ec2Reply[T any](r *request, reply T) ([]byte, *fault) {
	return encodeXML(r.call.Action+"Response", reply), nil
}

func iamReply[T any](r *request, result T) ([]byte, *fault) {
	return ec2Reply(r, struct {
		Result    []byte `xml:",innerxml"`
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{encodeXML(r.call.Action+"Result", result), r.id})
}

// withJSON makes an action of a JSON protocol. A member that In lacks is one that the simulator does not implement.
func withJSON[In, Out any](serve func(*world, *request, In) (Out, *fault)) func(*world, *request) ([]byte, *fault) {
	return func(w *world, r *request) ([]byte, *fault) {
		in, err := decodeJSON[In](r.body)
		if err != nil {
			return nil, unsupported("this input of %s: %v", r.call.Name(), err)
		}
		out, refusal := serve(w, r, in)
		return encodeJSON(out), refusal
	}
}

func decodeJSON[T any](body []byte) (value T, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	return value, err
}

type xmlTag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func xmlTags(tags aws.Tags) []xmlTag {
	return lo.Map(slices.Sorted(maps.Keys(tags)), func(key string, _ int) xmlTag { return xmlTag{key, tags[key]} })
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

func arn(service, resource string) string {
	return "arn:aws:" + service + ":" + lo.Ternary(service == "iam", "", aws.Region) + ":" + aws.AccountID + ":" + resource
}
