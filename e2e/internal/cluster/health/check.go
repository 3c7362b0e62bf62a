// Package health shows that a cluster kept working while Karpenter was judged, and tells Karpenter's own crash from a broken environment.
package health

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"k8s.io/client-go/rest"
)

// Karpenter is the component under test.
const Karpenter = "karpenter"

// Check asks one component for a sign of life.
type Check struct {
	Component string
	Ask       func(context.Context) error
}

// Get asks for a URL. Any status below 500 is an answer, so that a check needs no permission.
func Get(component string, client *http.Client, url string) Check {
	return Check{component, func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode < http.StatusInternalServerError {
			return err
		}
		return fmt.Errorf("%s gave %s", request.URL.Path, response.Status)
	}}
}

// APIChecks asks the API server for what it knows by itself, and then for what it must read from etcd.
func APIChecks(client *http.Client, config *rest.Config) []Check {
	return []Check{Get("kube-apiserver", client, config.Host+"/version"), Get("etcd", client, config.Host+"/api/v1/namespaces/default")}
}
