package aws

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// ControlPath is where the simulator is steered. Everything else that it serves is AWS's.
const ControlPath = "/plumbline/"

// ErrRefused says that the simulator found a change, a stray or a notice to make no sense.
var ErrRefused = errors.New("the simulated AWS refused it")

// Client steers one simulator.
type Client struct {
	HTTP *http.Client
	URL  string
}

type nothing struct{}

// Account returns the account as it is now.
func (c *Client) Account(ctx context.Context) (Account, error) {
	return exchange[Account](ctx, c, http.MethodGet, "account", nothing{})
}

// Steer changes the account. The controller's next call sees the change, though its caches may put that off.
func (c *Client) Steer(ctx context.Context, changes ...Change) error {
	account, err := c.Account(ctx)
	if err != nil {
		return err
	}
	for _, change := range changes {
		change(&account)
	}
	_, err = exchange[nothing](ctx, c, http.MethodPut, "account", account)
	return err
}

// InstanceTypes returns the catalogue, by name.
func (c *Client) InstanceTypes(ctx context.Context) ([]InstanceType, error) {
	return exchange[[]InstanceType](ctx, c, http.MethodGet, "instance-types", nothing{})
}

// Instances returns every instance, ended or not, in the order of their launch.
func (c *Client) Instances(ctx context.Context) ([]Instance, error) {
	return exchange[[]Instance](ctx, c, http.MethodGet, "instances", nothing{})
}

// Plant launches an instance behind the controller's back.
func (c *Client) Plant(ctx context.Context, stray Stray) (Instance, error) {
	return exchange[Instance](ctx, c, http.MethodPost, "instances", stray)
}

// Terminate ends an instance behind the controller's back.
func (c *Client) Terminate(ctx context.Context, id string) error {
	_, err := exchange[nothing](ctx, c, http.MethodPost, "terminations", id)
	return err
}

// Notify puts a message on the interruption queue.
func (c *Client) Notify(ctx context.Context, notice Notice) error {
	_, err := exchange[nothing](ctx, c, http.MethodPost, "notices", notice)
	return err
}

// Calls returns the calls since the last reset, but for the first skip of them. A call is among them before its answer is sent.
func (c *Client) Calls(ctx context.Context, skip int) ([]Call, error) {
	return exchange[[]Call](ctx, c, http.MethodGet, "calls?skip="+strconv.Itoa(skip), nothing{})
}

// AwaitCalls is [Client.Calls], but while there is none it waits some seconds for one.
func (c *Client) AwaitCalls(ctx context.Context, skip int) ([]Call, error) {
	return exchange[[]Call](ctx, c, http.MethodGet, "calls?wait=true&skip="+strconv.Itoa(skip), nothing{})
}

// Reset goes back to a [NewAccount] with no instances, templates, profiles, messages or calls.
// From its return the simulator writes nothing more to the cluster about earlier instances, whose objects it leaves there.
func (c *Client) Reset(ctx context.Context) error {
	_, err := exchange[nothing](ctx, c, http.MethodPost, "reset", nothing{})
	return err
}

func exchange[Answer, Question any](ctx context.Context, c *Client, method, path string, question Question) (answer Answer, _ error) {
	var body io.Reader
	if method != http.MethodGet {
		encoded, err := json.Marshal(question)
		if err != nil {
			return answer, err
		}
		body = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.URL+ControlPath+path, body)
	if err != nil {
		return answer, err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return answer, fmt.Errorf("reaching the simulated AWS: %w", err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return answer, fmt.Errorf("reading the simulated AWS's answer: %w", err)
	case response.StatusCode == http.StatusUnprocessableEntity:
		return answer, fmt.Errorf("%w: %s", ErrRefused, strings.TrimSpace(string(content)))
	case response.StatusCode != http.StatusOK:
		return answer, fmt.Errorf("the simulated AWS answered %s: %s", response.Status, strings.TrimSpace(string(content)))
	}
	return answer, json.Unmarshal(content, &answer)
}
