package chat

import (
	"context"
	"encoding/json"

	"github.com/agentpay/agentpay/ledger/money"
)

// Completer asks one upstream for a completion. Trouble that is the operator's is capabilities.Unavailable.
type Completer interface {
	Complete(ctx context.Context, request Request) (Reply, error)
}

// Request is the allow-list: only these fields reach an upstream. Others, such as n or n_predict, could
// override the limit that the hold was computed from.
type Request struct {
	Model            string          `json:"model"`
	Messages         []Message       `json:"messages"`
	MaxTokens        int64           `json:"max_tokens,omitzero"`
	Temperature      json.RawMessage `json:"temperature,omitzero"`
	TopP             json.RawMessage `json:"top_p,omitzero"`
	PresencePenalty  json.RawMessage `json:"presence_penalty,omitzero"`
	FrequencyPenalty json.RawMessage `json:"frequency_penalty,omitzero"`
	Seed             json.RawMessage `json:"seed,omitzero"`
	Stop             json.RawMessage `json:"stop,omitzero"`
	ResponseFormat   json.RawMessage `json:"response_format,omitzero"`
}

// Message is one turn of the conversation.
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Name    string `json:"name,omitzero"`
}

// Reply is what an upstream answered. With no Body, no Rejection and no Truncated, the answer was unreadable.
type Reply struct {
	// Body is the completion, as JSON.
	Body []byte
	// Truncated marks a body too long to read to its end.
	Truncated bool
	// Rejection is set when the upstream refused the request itself.
	Rejection *Rejection
	Usage     Usage
	// OutputBytes is the length of what the model produced, for when Usage does not say.
	OutputBytes int
}

// Rejection is a 4xx answer that is the caller's to mend, such as a prompt beyond the model's context.
type Rejection struct {
	Status  int
	Message string
}

// Usage is what the upstream reported. Nil is unreported, which is not the same as zero.
type Usage struct {
	PromptTokens, CachedTokens, CompletionTokens, TotalTokens *int64
	Cost                                                      *money.Money
}
