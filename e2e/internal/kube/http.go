package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Fetch returns the body at a component's URL. Any status but 200 is an error.
func Fetch(ctx context.Context, httpClient *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	// Errors quote the URL, and a user name alone may be a token.
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
		request.URL.User = nil
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %s: %s", request.URL, response.Status, text.Line(string(body), 200))
	}
	return body, err
}
