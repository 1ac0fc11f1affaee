// Package openrouter makes videos on OpenRouter. Its chat and images are near enough OpenAI's for that package.
package openrouter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/video"
	"github.com/agentpay/agentpay/ledger/money"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

const (
	// DefaultBaseURL is the hosted service.
	DefaultBaseURL = "https://openrouter.ai/api/v1"
	// ImagePath is where it makes images.
	ImagePath = "images"
)

// Audio is always named, because its default and its price depend on the model.
var defaultInput = map[string]any{"duration": "{seconds}", "size": "{size}", "generate_audio": false}

// Client implements video.Studio.
type Client struct {
	HTTP    *http.Client
	BaseURL *url.URL
	APIKey  string
	// Guarded downloads a video that is served by a redirect.
	Guarded *http.Client
	// Inputs holds the operator's own fields for each model.
	Inputs map[string]map[string]any
}

type job struct {
	ID     string         `json:"id"`
	Status string         `json:"status"`
	Error  jsontext.Value `json:"error"`
	Usage  struct {
		Cost upstream.Number `json:"cost"`
	} `json:"usage"`
}

// Start implements video.Studio.
func (c Client) Start(ctx context.Context, request video.Request) (string, error) {
	input := upstream.VideoInput(request, defaultInput, c.Inputs[request.Model])
	input["model"] = request.Model
	var started job
	if _, err := c.server().Exchange(ctx, upstream.Request{Path: "videos", Body: input}, &started); err != nil {
		return "", upstream.GenerateFailed(err)
	}
	if !upstream.ValidID(started.ID) {
		return "", capabilities.Lost(fmt.Errorf("HTTP 2xx with no job in it: %s", c.server().Redact(upstream.TextOf(started.Error))))
	}
	return started.ID, nil
}

// Collect builds its own addresses, so that the key goes to no host that a reply names.
func (c Client) Collect(ctx context.Context, handle string, save capabilities.SaveFunc) (bool, *money.Money, error) {
	var polled job
	if _, err := c.server().Exchange(ctx, upstream.Request{Path: "videos/" + handle}, &polled); err != nil {
		return false, nil, upstream.PollFailed(err)
	}
	switch polled.Status {
	case "completed":
	case "failed", "cancelled", "expired":
		return false, polled.Usage.Cost.Cost(), c.server().JobFailed(cmp.Or(upstream.TextOf(polled.Error), polled.Status))
	default:
		return false, nil, nil
	}
	content, err := c.server().Open(ctx, upstream.Request{Path: "videos/" + handle + "/content", Query: url.Values{"index": {"0"}}, Accept: "*/*"})
	if refused, ok := errors.AsType[*upstream.StatusError](err); ok && refused.Location != "" {
		err = upstream.Download(ctx, c.Guarded, refused.Location, save)
	} else if err == nil {
		defer func() { _ = content.Body.Close() }()
		err = save(content.Body)
	}
	return true, polled.Usage.Cost.Cost(), upstream.CopyFailed(err)
}

// Cancel does nothing, since OpenRouter has no way to.
func (Client) Cancel(context.Context, string) error { return nil }

// Probe checks the key, which the lists of models do not need, and then the models against those lists.
func (c Client) Probe(ctx context.Context, chat, images []string, videos []capabilities.PricedModel[video.Price]) error {
	var key struct {
		Data struct {
			Left upstream.Number `json:"limit_remaining"`
		} `json:"data"`
	}
	if _, err := c.server().Exchange(ctx, upstream.Request{Path: "key"}, &key); err != nil {
		return err
	}
	if left, limited := key.Data.Left.Decimal(); limited && !left.IsPositive() {
		return errors.New("the key has spent its limit")
	}
	for path, ids := range map[string][]string{"models": chat, "images/models": images} {
		if len(ids) == 0 {
			continue
		}
		listed, err := upstream.ListModels(ctx, c.server(), path)
		if err = cmp.Or(err, listed.Check(ids)); err != nil {
			return err
		}
	}
	if len(videos) == 0 {
		return nil
	}
	listed, err := upstream.ListModels(ctx, c.server(), "videos/models")
	for _, model := range videos {
		err = cmp.Or(err, checkVideo(listed, model))
	}
	return err
}

func checkVideo(listed upstream.Models, model capabilities.PricedModel[video.Price]) error {
	theirs, err := listed.Find(model.ID)
	for _, duration := range model.Price.Durations.Values() {
		if seconds, _ := strconv.Atoi(duration); theirs.Durations != nil && !slices.Contains(theirs.Durations, seconds) {
			return fmt.Errorf("%s takes the durations %v, and not %s", model.ID, theirs.Durations, duration)
		}
	}
	for _, size := range model.Price.Sizes.Values() {
		if theirs.Sizes != nil && !slices.Contains(theirs.Sizes, size) {
			return fmt.Errorf("%s takes the sizes %v, and not %s", model.ID, theirs.Sizes, size)
		}
	}
	return err
}

func (c Client) server() upstream.Server {
	return upstream.Server{HTTP: c.HTTP, BaseURL: c.BaseURL, APIKey: c.APIKey}
}
