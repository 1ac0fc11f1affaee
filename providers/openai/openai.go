// Package openai speaks to any server with OpenAI's chat completions API.
package openai

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/internal/strictjson"
)

const (
	// replyBytesMax is above what can be stored, so that the usage at the end of an oversized reply is still read.
	replyBytesMax   = 32 << 20
	errorBytesMax   = 64 << 10
	messageRunesMax = 500
)

// Client is one upstream server.
type Client struct {
	HTTP *http.Client
	// BaseURL is what comes before /chat/completions, such as https://api.openai.com/v1.
	BaseURL *url.URL
	APIKey  string
	// UseMaxCompletionTokens sends the output limit under OpenAI's newer name. Its reasoning models refuse
	// max_tokens, while Ollama silently ignores the newer name.
	UseMaxCompletionTokens bool
}

type wireRequest struct {
	chat.Request
	MaxCompletionTokens int64 `json:"max_completion_tokens,omitzero"`
}

// Complete implements chat.Completer. It sends the request once and never repeats it.
func (c Client) Complete(ctx context.Context, request chat.Request) (chat.Reply, error) {
	wire := wireRequest{Request: request}
	if c.UseMaxCompletionTokens {
		wire.MaxCompletionTokens, wire.MaxTokens = request.MaxTokens, 0
	}
	payload, err := json.Marshal(wire)
	if err != nil {
		return chat.Reply{}, fmt.Errorf("encode the chat request: %w", err)
	}
	status, body, err := c.send(ctx, http.MethodPost, "chat/completions", payload)
	if err != nil {
		return chat.Reply{}, capabilities.Unavailable(err)
	}
	switch {
	case status/100 == 2 && len(body) > replyBytesMax:
		return chat.Reply{Truncated: true, OutputBytes: len(body)}, nil
	case status/100 == 2:
		return c.readCompletion(body)
	case status/100 == 4 && !operatorsTrouble(status):
		failure := readFailure(body)
		return chat.Reply{Rejection: &chat.Rejection{Status: status, Message: c.redact(failure.message())}, Usage: failure.Usage.read()}, nil
	default:
		return chat.Reply{}, capabilities.Unavailable(c.statusError(status, body))
	}
}

// Probe checks the address and the key by listing models, which costs nothing.
func (c Client) Probe(ctx context.Context) error {
	status, body, err := c.send(ctx, http.MethodGet, "models", nil)
	if err == nil && status/100 != 2 {
		return c.statusError(status, body)
	}
	return err
}

func (c Client) send(ctx context.Context, method, path string, payload []byte) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.BaseURL.JoinPath(path).String(), bytes.NewReader(payload))
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	if c.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+c.APIKey)
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return 0, nil, withoutURL(err)
	}
	defer func() { _ = response.Body.Close() }()
	limit := int64(errorBytesMax)
	if response.StatusCode/100 == 2 {
		limit = replyBytesMax + 1
	}
	if body, err = io.ReadAll(io.LimitReader(response.Body, limit)); err != nil {
		return 0, nil, fmt.Errorf("read the reply: %w", err)
	}
	return response.StatusCode, body, nil
}

// operatorsTrouble picks out the 4xx statuses that speak of our key, credit or quota and not of the request.
func operatorsTrouble(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusPaymentRequired || status == http.StatusTooManyRequests
}

func (c Client) statusError(status int, body []byte) error {
	if status == http.StatusUnauthorized {
		// Servers quote parts of a rejected key, which redact could not recognise.
		return errors.New("HTTP 401: the server refused api_key")
	}
	return fmt.Errorf("HTTP %d: %s", status, c.redact(readFailure(body).message()))
}

// redact shortens an upstream's words and removes our key from them.
func (c Client) redact(message string) string {
	if c.APIKey != "" {
		message = strings.ReplaceAll(message, c.APIKey, "[redacted]")
	}
	return fmt.Sprintf("%.*s", messageRunesMax, strictjson.StorableText(message))
}

// withoutURL drops the address that net/http puts in its errors, because a base URL can carry a secret.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
