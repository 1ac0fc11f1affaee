// Package openai speaks to any server with OpenAI's chat completions API.
package openai

import (
	"context"
	"net/http"
	"net/url"

	"github.com/agentpay/agentpay/capabilities"
	"github.com/agentpay/agentpay/capabilities/chat"
	"github.com/agentpay/agentpay/providers/internal/upstream"
)

// replyBytesMax is above what can be stored, so that the usage at the end of an oversized reply is still read.
const replyBytesMax = 32 << 20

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
	status, body, err := c.server().Send(ctx, upstream.Request{Path: "chat/completions", Body: wire}, replyBytesMax)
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
		return chat.Reply{Rejection: &chat.Rejection{Status: status, Message: c.server().Redact(failure.message())}, Usage: failure.Usage.read()}, nil
	default:
		return chat.Reply{}, capabilities.Unavailable(c.server().Refused(status, readFailure(body).message()))
	}
}

// Probe checks the address and the key by listing models, which costs nothing.
func (c Client) Probe(ctx context.Context) error {
	status, body, err := c.server().Send(ctx, upstream.Request{Path: "models"}, 0)
	if err == nil && status/100 != 2 {
		return c.server().Refused(status, readFailure(body).message())
	}
	return err
}

func (c Client) server() upstream.Server {
	return upstream.Server{HTTP: c.HTTP, BaseURL: c.BaseURL, APIKey: c.APIKey}
}

// operatorsTrouble picks out the 4xx statuses that speak of our key, credit or quota and not of the request.
func operatorsTrouble(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusPaymentRequired || status == http.StatusTooManyRequests
}
