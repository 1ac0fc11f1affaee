// Package fal makes videos through fal.ai's queue.
package fal

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// DefaultBaseURL is the hosted service.
const DefaultBaseURL = "https://queue.fal.run"

const keyScheme = "Key"

// Each family of models spells its input its own way, and none takes a size.
var (
	defaultInput = map[string]any{"duration": "{duration}", "aspect_ratio": "{aspect_ratio}"}
	veoInput     = map[string]any{"duration": "{duration}s", "aspect_ratio": "{aspect_ratio}", "resolution": "{resolution}", "generate_audio": false}
)

// Client implements video.Studio. A handle is the path of a job's result, under which are its status and its cancel.
type Client struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
	// Guarded downloads the videos.
	Guarded *http.Client
	// Inputs holds the operator's own fields for each model.
	Inputs map[string]map[string]any
}

// Start implements video.Studio.
func (c Client) Start(ctx context.Context, request video.Request) (string, error) {
	defaults := defaultInput
	if strings.Contains(request.Model, "/veo") {
		defaults = veoInput
	}
	var queued struct {
		ID        string `json:"request_id"`
		StatusURL string `json:"status_url"`
	}
	if err := c.exchange(ctx, upstream.Request{Path: request.Model, Body: upstream.VideoInput(request, defaults, c.Inputs[request.Model])}, &queued); err != nil {
		return "", upstream.GenerateFailed(err)
	}
	if !upstream.ValidID(queued.ID) {
		return "", capabilities.Lost(errors.New("HTTP 2xx with no job in it"))
	}
	// The key goes with every poll, so an address outside the base URL is not followed.
	path, ours := strings.CutPrefix(queued.StatusURL, strings.TrimSuffix(c.BaseURL.String(), "/")+"/")
	if path, isStatus := strings.CutSuffix(path, "/status"); ours && isStatus {
		return path, nil
	}
	return jobPath(request.Model, queued.ID), nil
}

// jobPath keeps only the owner and the app of a model's id, as fal does.
func jobPath(model, id string) string {
	parts := strings.Split(model, "/")
	return strings.Join(parts[:min(len(parts), 2)], "/") + "/requests/" + id
}

// Collect implements video.Studio. A job that failed is COMPLETED too.
func (c Client) Collect(ctx context.Context, handle string, save capabilities.SaveFunc) (bool, *money.Money, error) {
	var polled struct {
		Status string         `json:"status"`
		Error  jsontext.Value `json:"error"`
	}
	if err := c.exchange(ctx, upstream.Request{Path: handle + "/status"}, &polled); err != nil {
		return false, nil, upstream.PollFailed(err)
	}
	if polled.Status != "COMPLETED" {
		return false, nil, nil
	}
	var result struct {
		Video struct {
			URL string `json:"url"`
		} `json:"video"`
	}
	err := c.exchange(ctx, upstream.Request{Path: handle}, &result)
	switch status := upstream.StatusOf(err); {
	case status == http.StatusUnprocessableEntity:
		return false, nil, upstream.GenerateFailed(err)
	case upstream.Present(polled.Error):
		return false, nil, c.server().JobFailed(upstream.TextOf(polled.Error))
	case status == http.StatusBadRequest || status == http.StatusInternalServerError:
		return false, nil, capabilities.Lost(err)
	case err != nil:
		return false, nil, upstream.PollFailed(err)
	case result.Video.URL == "":
		return false, nil, capabilities.Lost(errors.New("the result has no video"))
	}
	return true, nil, upstream.CopyFailed(upstream.Download(ctx, c.Guarded, result.Video.URL, save))
}

// Cancel implements video.Studio.
func (c Client) Cancel(ctx context.Context, handle string) error {
	return c.exchange(ctx, upstream.Request{Method: http.MethodPut, Path: handle + "/cancel"}, &struct{}{})
}

// Probe asks after a job that does not exist, which is a 404 only with a good key.
func (c Client) Probe(ctx context.Context, model string) error {
	err := c.exchange(ctx, upstream.Request{Path: jobPath(model, "00000000-0000-0000-0000-000000000000") + "/status"}, &struct{}{})
	if upstream.StatusOf(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func (c Client) exchange(ctx context.Context, request upstream.Request, reply any) error {
	request.KeyScheme = keyScheme
	_, err := c.server().Exchange(ctx, request, reply)
	return err
}

func (c Client) server() upstream.Server {
	return upstream.Server{HTTP: c.HTTP, BaseURL: c.BaseURL, APIKey: c.APIKey}
}
