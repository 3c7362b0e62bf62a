package fault

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// sees edits each object that the API server sends.
func sees[T any](edit func(*T)) interceptor {
	apply := func(object []byte) ([]byte, error) {
		change, err := changeOf(object, edit)
		if err != nil {
			return nil, err
		}
		return jsonpatch.MergePatch(object, change)
	}
	return func(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
		if intent.Subresource != "" && intent.Subresource != "status" || strings.HasPrefix(intent.Verb, "delete") {
			return next.RoundTrip(r)
		}
		answer, err := next.RoundTrip(forJSON(r))
		if err != nil || answer.StatusCode >= http.StatusMultipleChoices {
			return answer, err
		}
		answer.ContentLength = -1
		answer.Header.Del("Content-Length")
		if intent.Verb == "watch" {
			answer.Body = editedWatch(answer.Body, func(event *metav1.WatchEvent) (err error) {
				event.Object.Raw, err = apply(event.Object.Raw)
				return err
			})
			return answer, nil
		}
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		if err == nil && intent.Verb == "list" {
			body, err = editedList(body, apply)
		} else if err == nil {
			body, err = apply(body)
		}
		if err != nil {
			return nil, err
		}
		answer.Body = io.NopCloser(bytes.NewReader(body))
		return answer, nil
	}
}

// forJSON asks for an answer that can be edited. Clients decode whichever format they are sent.
func forJSON(r *http.Request) *http.Request {
	r.Header.Set("Accept", "application/json")
	r.Header.Del("Accept-Encoding")
	return r
}

// hidesDeletions leaves each deleted object in Karpenter's cache, as it last was.
func hidesDeletions(r *http.Request, intent request.RequestInfo, next http.RoundTripper) (*http.Response, error) {
	answer, err := next.RoundTrip(forJSON(r))
	if err == nil && intent.Verb == "watch" && answer.StatusCode == http.StatusOK {
		answer.Body = editedWatch(answer.Body, func(event *metav1.WatchEvent) error {
			event.Type = strings.Replace(event.Type, string(watch.Deleted), string(watch.Modified), 1)
			return nil
		})
	}
	return answer, err
}

// changeOf returns an edit as a merge patch, which leaves alone the fields that our types lack.
func changeOf[T any](object []byte, edit func(*T)) ([]byte, error) {
	typed := new(T)
	if err := json.Unmarshal(object, typed); err != nil {
		return nil, err
	}
	before, beforeErr := json.Marshal(typed)
	edit(typed)
	after, afterErr := json.Marshal(typed)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}
	return jsonpatch.CreateMergePatch(before, after)
}

func editedList(body []byte, apply func([]byte) ([]byte, error)) (_ []byte, err error) {
	var list struct {
		metav1.TypeMeta
		Metadata metav1.ListMeta   `json:"metadata"`
		Items    []json.RawMessage `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	for i, item := range list.Items {
		if list.Items[i], err = apply(item); err != nil {
			return nil, err
		}
	}
	return json.Marshal(list)
}

func editedWatch(stream io.ReadCloser, edit func(*metav1.WatchEvent) error) io.ReadCloser {
	edited, into := io.Pipe()
	go func() {
		defer stream.Close()
		decoder, encoder := json.NewDecoder(stream), json.NewEncoder(into)
		var err error
		for err == nil {
			var event metav1.WatchEvent
			err = decoder.Decode(&event)
			if eventType := watch.EventType(event.Type); err == nil && eventType != watch.Bookmark && eventType != watch.Error {
				err = edit(&event)
			}
			if err == nil {
				err = encoder.Encode(event)
			}
		}
		into.CloseWithError(err)
	}()
	return edited
}
